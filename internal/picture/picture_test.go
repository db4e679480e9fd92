package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// The formats that Go cannot write are tested end to end, on files from Pillow.

func pngOf(source image.Image) []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, source) // a buffer takes all
	return file.Bytes()
}

// stairs is 64 by 32 pixels, whose quarters have the levels 0, 1, 2 and 3 in the order of reading.
func stairs() image.Image {
	pixels := image.NewGray(image.Rect(0, 0, 64, 32))
	for i := range pixels.Pix {
		pixels.Pix[i] = byte(80 * (i%64/32 + 2*(i/64/16)))
	}
	return pixels
}

func levelsOf(b *Bitmap) (levels [4]int) {
	for i := range levels {
		x, y := b.Width*(1+2*(i%2))/4, b.Height*(1+2*(i/2))/4
		levels[i] = (int(b.RGB[3*(y*b.Width+x)]) + 40) / 80
	}
	return levels
}

func turnedJPEG(order binary.AppendByteOrder, orientation uint16) []byte {
	var file bytes.Buffer
	_ = jpeg.Encode(&file, stairs(), nil) // a buffer takes all
	exif := []byte("Exif\x00\x00MM")
	if order == binary.LittleEndian {
		exif = []byte("Exif\x00\x00II")
	}
	exif = order.AppendUint32(order.AppendUint16(exif, 42), 8)
	exif = order.AppendUint16(exif, 2)
	for _, entry := range [][2]uint16{{0x100, 5}, {0x112, orientation}} {
		const short = 3
		exif = order.AppendUint32(order.AppendUint16(order.AppendUint16(exif, entry[0]), short), 1)
		exif = append(order.AppendUint16(exif, entry[1]), 0, 0)
	}
	return slices.Concat(file.Bytes()[:2], []byte{0xff, 0xe1, 0, byte(2 + len(exif))}, exif, file.Bytes()[2:])
}

func TestEXIFSetsAPictureUpright(t *testing.T) {
	for orientation, want := range [][4]int{
		0: {0, 1, 2, 3}, 1: {0, 1, 2, 3}, 2: {1, 0, 3, 2}, 3: {3, 2, 1, 0}, 4: {2, 3, 0, 1},
		5: {0, 2, 1, 3}, 6: {2, 0, 3, 1}, 7: {3, 1, 2, 0}, 8: {1, 3, 0, 2},
	} {
		for _, order := range []binary.AppendByteOrder{binary.BigEndian, binary.LittleEndian} {
			bitmap, err := Decode(turnedJPEG(order, uint16(orientation)), MinSide)
			if err != nil {
				t.Fatal(err)
			}
			if got := levelsOf(bitmap); got != want || (bitmap.Height == 64) != (orientation >= 5) {
				t.Errorf("orientation %d gives %v, %d high; want %v", orientation, got, bitmap.Height, want)
			}
		}
	}
}

func TestOnePixelOfAnyDepthIsEnlargedOnWhite(t *testing.T) {
	one := image.Rect(0, 0, 1, 1)
	for want, source := range map[[3]byte]image.Image{
		{255, 255, 255}: image.NewNRGBA(one),
		{255, 127, 127}: &image.NRGBA{Pix: []byte{255, 0, 0, 128}, Stride: 4, Rect: one},
		{200, 200, 200}: &image.Gray16{Pix: []byte{200, 200}, Stride: 2, Rect: one},
		{1, 2, 3}:       &image.NRGBA64{Pix: []byte{1, 9, 2, 9, 3, 9, 255, 255}, Stride: 8, Rect: one},
		{0, 0, 9}:       image.NewPaletted(one, color.Palette{color.RGBA{B: 9, A: 255}}),
	} {
		bitmap, err := Decode(pngOf(source), MinSide)
		if err != nil || !bytes.Equal(bitmap.RGB, bytes.Repeat(want[:], MinSide*MinSide)) {
			t.Errorf("%T: got %.12v, %v; want %v all over", source, bitmap, err, want)
		}
	}
}

// declaring returns a small PNG file whose header gives another size.
func declaring(width, height uint32) []byte {
	file := pngOf(stairs())
	binary.BigEndian.PutUint32(file[16:], width)
	binary.BigEndian.PutUint32(file[20:], height)
	binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
	return file
}

// jpegHeader returns the start of a grey picture's file.
func jpegHeader(frame byte, side uint16, scans int) []byte {
	size := binary.BigEndian.AppendUint16(nil, side)
	scan := []byte{0xff, startOfScan, 0, 8, 1, 1, 0, 0, 0, 0, 0xff, 0, 0xff, firstRestart}
	return slices.Concat([]byte{0xff, startOfImage, 0xff, frame, 0, 11, 8}, size, size, []byte{1, 1, 0x11, 0}, bytes.Repeat(scan, scans))
}

func TestTheHeaderAloneRefuses(t *testing.T) {
	for cause, file := range map[string][]byte{
		"more than the limit": declaring(8193, 8192),
		"100000 by 100000":    declaring(100000, 100000),
		"at most 200 times":   declaring(402, 2),
		"limit of 25165824":   jpegHeader(progressiveFrame, 6000, 1),
		"too small for":       jpegHeader(0xc0, 6000, 1),
		"more scans":          jpegHeader(progressiveFrame, 8, maxScans+1),
		"is not a PNG":        []byte("<svg/>"),
		"cut short":           pngOf(stairs())[:20],
	} {
		if err := Check(file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	if err := errors.Join(Check(declaring(8192, 8192)), Check(jpegHeader(progressiveFrame, 8, maxScans))); err != nil {
		t.Error(err)
	}
}

func TestDamagedFilesAreErrorsOrWholePictures(t *testing.T) {
	var animation bytes.Buffer
	_ = gif.Encode(&animation, stairs(), nil) // a buffer takes all
	frame := []byte("RIFF\x40\x00\x00\x00WEBPANMF\x20\x00\x00\x00" + strings.Repeat("\x00", 16) + "ALPH" + strings.Repeat("\x00", 12))
	random := rand.New(rand.NewPCG(1, 1))
	for _, file := range [][]byte{pngOf(stairs()), turnedJPEG(binary.BigEndian, 6), animation.Bytes(), frame} {
		for length := range len(file) - 2 {
			if _, err := Decode(file[:length], MinSide); err == nil {
				t.Fatalf("the first %d bytes of %.4q pass for a picture", length, file)
			}
		}
		for range 300 {
			damaged := slices.Clone(file)
			damaged[random.IntN(len(file))] ^= 1 << random.IntN(8)
			if bitmap, err := Decode(damaged, MinSide); err == nil && len(bitmap.RGB) != 3*bitmap.Width*bitmap.Height {
				t.Fatalf("%q gives %d bytes for %d by %d pixels", damaged, len(bitmap.RGB), bitmap.Width, bitmap.Height)
			}
		}
	}
}
