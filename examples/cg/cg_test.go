package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/starling-mpi/starling/mpi"
	"github.com/starling-mpi/starling/mpi/mpitest"
)

const (
	general   = "%%MatrixMarket matrix coordinate real general\n"
	symmetric = "%%MatrixMarket matrix coordinate real symmetric\n"
	small     = symmetric + "2 2 3\n1 1 4\n2 1 -1\n2 2 3\n"
)

var spellings = map[string]string{
	"clean":            small,
	"general":          general + "2 2 4\n2 2 3\n1 2 -1\n2 1 -1\n1 1 4\n",
	"upper triangle":   symmetric + "2 2 3\n1 1 +4.0\n1 2 -1E0\n2 2 .3e1\n",
	"integer":          strings.Replace(small, "real", "integer", 1),
	"Windows":          "\ufeff" + strings.ReplaceAll(small, "\n", "\r\n"),
	"tabs":             strings.ReplaceAll(small, " ", " \t"),
	"capitals":         strings.ToUpper(small),
	"comments":         "\n" + strings.ReplaceAll(small, "\n", "\n % caf\xe9\n\n"),
	"no final newline": strings.TrimSpace(small),
}

var refusals = []struct{ text, want string }{
	{"", "a.mtx:1: the file ends before the line with the matrix's size"},
	{"\x1f\x8b\x08", "a.mtx:1: a Matrix Market file begins"},
	{"\xff\xfe%\x00%\x00", "save it as UTF-8"},
	{"%%MatrixMarket matrix array real general\n", `a.mtx:1: the matrix is "array real general", but must be coordinate`},
	{"%%MatrixMarket matrix coordinate pattern symmetric\n", "real or integer"},
	{general + "2 2\n", `a.mtx:2: want the numbers of rows, columns and entries, not "2 2"`},
	{general + "0 0 0\n", "a.mtx:2: want the numbers"},
	{general + "2 3 1\n", "a.mtx:2: the matrix is 2 x 3, but must be square"},
	{general + "1 1 9000000000000000000\n1 1 1\n", "a.mtx:3: the file ends after 1 of its 9000000000000000000 entries"},
	{general + "9000000000000000000 9000000000000000000 1\n1 1 1\n", "(2, 2), on the diagonal, is 0"},
	{general + "1 1 1\n1 1\n", "a.mtx:3: want a row, a column and a value"},
	{general + "1 1 1\n1 1 1,5\n", `a.mtx:3: want a finite number such as -1.5e3, not "1,5"`},
	{general + "1 1 1\n1 1 NaN\n", "a.mtx:3: want a finite number"},
	{general + "1 1 1\n0 0 1\n", "a.mtx:3: (0, 0) is outside the matrix, whose rows and columns go from 1 to 1"},
	{general + "2 2 1\n1 1 1\n2 2 1\n", "a.mtx:4: the file has more than the 1 entries"},
	{symmetric + "2 2 4\n2 1 1\n1 2 1\n", "a.mtx:4: line 3 has given (1, 2) already"},
	{general + "2 2 2\n1 1 -2\n2 2 1\n", "a.mtx:3: the matrix is not positive definite: (1, 1), on the diagonal, is -2"},
	{general + "2 2 3\n1 1 4\n2 1 -1\n2 2 3\n", "a.mtx:4: the matrix is not symmetric: (2, 1) is -1, but (1, 2) is 0"},
	{general + strings.Repeat("%", 1<<16), "a.mtx:2: the line is longer than 64 KiB"},
}

func TestSpellingsReadAlike(t *testing.T) {
	for name, text := range spellings {
		got, err := readMatrix(name, strings.NewReader(text))
		require.NoError(t, err)
		require.Equal(t, []entry{{0, 0, 4}, {0, 1, -1}, {1, 0, -1}, {1, 1, 3}}, got, name)
	}
}

func TestRefusalsNameTheLine(t *testing.T) {
	for _, tc := range refusals {
		_, err := readMatrix("a.mtx", strings.NewReader(tc.text))
		require.ErrorContains(t, err, tc.want)
	}
}

// Whatever is accepted must be as distribute and solve expect it.
func FuzzReadMatrix(f *testing.F) {
	for _, text := range spellings {
		f.Add(text)
	}
	for _, tc := range refusals[:len(refusals)-1] { // The last is too long to be a good seed.
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := readMatrix("a.mtx", strings.NewReader(text))
		if err != nil {
			require.Regexp(t, `^a\.mtx:[1-9]\d*: `, err.Error())
			return
		}
		size, diagonal := entries[len(entries)-1].row+1, 0
		for _, e := range entries {
			require.True(t, min(e.row, e.column) >= 0 && max(e.row, e.column) < size, "%v", e)
			if e.row == e.column {
				require.Equal(t, diagonal, e.row)
				require.Positive(t, e.value)
				diagonal++
			}
		}
		require.Equal(t, size, diagonal)
	})
}

// A chain of n springs, with a unit load on each joint, sags to the parabola i(n+1-i)/2.
func TestSolvesAChainOfSprings(t *testing.T) {
	const n = 5
	lines := []string{symmetric, fmt.Sprint(n, n, 2*n-1), "1 1 2"}
	for i := 2; i <= n; i++ {
		lines = append(lines, fmt.Sprint(i, i, 2), fmt.Sprint(i, i-1, -1))
	}
	for _, ranks := range []int{1, 3, n + 2} {
		mpitest.Run(t, ranks, func(t *testing.T, world *mpi.Comm) {
			var entries []entry
			if world.Rank() == 0 {
				var err error
				entries, err = readMatrix("springs", strings.NewReader(strings.Join(lines, "\n")))
				require.NoError(t, err)
			}
			a, err := distribute(world, entries)
			require.NoError(t, err)
			b, want := a.newVector(), a.newVector()
			for i := range b {
				joint := a.first + i + 1
				b[i], want[i] = 1, float64(joint*(n+1-joint))/2
			}
			x, _, err := solve(a, b, 1e-12)
			require.NoError(t, err)
			require.InDeltaSlice(t, want, x, 1e-10)
			require.ErrorContains(t, check(a, a.newVector(), b, 1e-20), "too large")
		})
	}
}
