package op

import "github.com/starling-mpi/starling/internal/sys/cpu"

// The scalar loops define each built-in operation. They serve short buffers, the tails of long ones
// and processors without vector loops. Each is spelled out because the compiler does not inline a
// function that is passed to a shared loop.

type (
	unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
	integer interface {
		unsigned | int8 | int16 | int32 | int64
	}
	float interface{ float32 | float64 }
)

// canonical replaces any NaN with the one whose bits are all set. Vector code makes that one most
// cheaply, by ORing a result with the mask of a comparison.
func canonical[T integer | float](v T) T {
	if v == v { //nolint:gocritic // false for a NaN
		return v
	}
	return allOnes[T]()
}

func truth[T unsigned](b bool) T {
	if b {
		return 1
	}
	return 0
}

func sumInts[T unsigned](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = x[i] + y[i]
	}
}

func prodInts[T unsigned](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = x[i] * y[i]
	}
}

func minInts[T integer](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = min(x[i], y[i])
	}
}

func maxInts[T integer](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = max(x[i], y[i])
	}
}

func sumFloats[T float](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = canonical(x[i] + y[i])
	}
}

func prodFloats[T float](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = canonical(x[i] * y[i])
	}
}

func minFloats[T float](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = canonical(min(x[i], y[i]))
	}
}

func maxFloats[T float](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = canonical(max(x[i], y[i]))
	}
}

func sumComplex[T float](s span) {
	checkWhole(s.n, sizeOf[[2]T]())
	sumFloats[T](s)
}

// prodComplex works in float64 for both sizes, as Go does. The conversions round each product, which
// forbids the fused multiply-add that only some processors would use.
func prodComplex[T float](s span) {
	z, x, y := operands[[2]T](s)
	for i := range z {
		xr, xi, yr, yi := float64(x[i][0]), float64(x[i][1]), float64(y[i][0]), float64(y[i][1])
		z[i][0] = canonical(T(float64(xr*yr) - float64(xi*yi)))
		z[i][1] = canonical(T(float64(xr*yi) + float64(xi*yr)))
	}
}

func logicalAnd[T unsigned](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = truth[T](min(x[i], y[i]) != 0)
	}
}

func logicalOr[T unsigned](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = truth[T](x[i]|y[i] != 0)
	}
}

func logicalXor[T unsigned](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = truth[T]((x[i] == 0) != (y[i] == 0))
	}
}

func bitAnd[T unsigned](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = x[i] & y[i]
	}
}

func bitOr[T unsigned](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = x[i] | y[i]
	}
}

func bitXor[T unsigned](s span) {
	z, x, y := operands[T](s)
	for i := range z {
		z[i] = x[i] ^ y[i]
	}
}

func replace[T any](s span) {
	checkWhole(s.n, sizeOf[T]())
	dst, _, b := operands[byte](s)
	cpu.CopyPreemptible(dst, b)
}
