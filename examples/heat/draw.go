package main

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
)

func checksum(field []float64) (sum uint32) {
	for _, v := range field {
		sum = crc32.Update(sum, crc32.IEEETable, binary.LittleEndian.AppendUint64(nil, math.Float64bits(v)))
	}
	return sum
}

// draw writes the field as a PNG, in bands of equal temperature from dark blue to pale yellow.
func draw(path string, field []float64, width int) error {
	const bands = 32
	stops := [][3]float64{{10, 8, 50}, {90, 20, 125}, {200, 55, 90}, {250, 145, 25}, {252, 250, 175}}
	palette := make(color.Palette, bands)
	for band := range palette {
		stop, beyond := math.Modf(float64(band*(len(stops)-1)) / (bands - 0.999))
		mix := func(c int) uint8 { return uint8(stops[int(stop)][c]*(1-beyond) + stops[int(stop)+1][c]*beyond) }
		palette[band] = color.RGBA{mix(0), mix(1), mix(2), 255}
	}
	picture := image.NewPaletted(image.Rect(0, 0, width, len(field)/width), palette)
	for i, temperature := range field {
		picture.Pix[i] = uint8(min(max(temperature*bands, 0), bands-1))
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(png.Encode(file, picture), file.Close())
}
