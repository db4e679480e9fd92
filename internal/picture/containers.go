package picture

import (
	"bytes"
	"encoding/binary"
	"image"
	"iter"
	"slices"
)

// This file reads the things in a picture's file that Go's decoders leave out.

// The kinds of a JPEG file's segments.
const (
	progressiveFrame = 0xc2
	firstRestart     = 0xd0
	startOfImage     = 0xd8
	endOfImage       = 0xd9
	startOfScan      = 0xda
	application1     = 0xe1
)

// segments yields the kind and content of each in a JPEG file, and nothing for any other file.
func segments(file []byte) iter.Seq2[byte, []byte] {
	const marker = 0xff
	return func(yield func(byte, []byte) bool) {
		rest, isJPEG := bytes.CutPrefix(file, []byte{marker, startOfImage})
		for isJPEG {
			_, rest, _ = bytes.Cut(rest, []byte{marker})
			if len(rest) < 3 || rest[0] == endOfImage {
				return
			}
			kind := rest[0]
			if kind == 0 || kind == marker || firstRestart <= kind && kind < startOfImage { // within a scan, or padding
				continue
			}
			end := min(len(rest), 1+max(2, int(binary.BigEndian.Uint16(rest[1:]))))
			if !yield(kind, rest[3:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}

func countSegments(file []byte, wanted byte) (count int) {
	for kind := range segments(file) {
		if kind == wanted {
			count++
		}
	}
	return count
}

// orientationOf returns a JPEG file's EXIF orientation, from 1 to 8. Any other file is upright.
func orientationOf(file []byte) int {
	for kind, content := range segments(file) {
		if tiff, isEXIF := bytes.CutPrefix(content, []byte("Exif\x00\x00")); isEXIF && kind == application1 {
			return orientationIn(tiff)
		}
	}
	return 1
}

// orientationIn looks through the first directory of EXIF data.
func orientationIn(tiff []byte) int {
	const headerSize, entrySize, orientationTag = 8, 12, 0x112
	if len(tiff) < headerSize {
		return 1
	}
	var order binary.ByteOrder = binary.BigEndian
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(uint32(len(tiff)-2), order.Uint32(tiff[4:])):]
	entries := directory[2:]
	for left := order.Uint16(directory); left > 0 && len(entries) >= entrySize; left-- {
		if value := order.Uint16(entries[8:]); order.Uint16(entries) == orientationTag && value >= 1 && value <= 8 {
			return int(value)
		}
		entries = entries[entrySize:]
	}
	return 1
}

// firstFrame makes a still file of an animated WebP's first frame, and returns any other file as it is.
func firstFrame(file []byte) []byte {
	const fileHeader, chunkHeader, frameHeader, hasAlpha = 12, 8, 16, 0x10
	if len(file) < fileHeader || string(file[8:fileHeader]) != "WEBP" {
		return file
	}
	for rest := file[fileHeader:]; len(rest) >= chunkHeader; {
		size := int(min(binary.LittleEndian.Uint32(rest[4:]), uint32(len(rest)-chunkHeader)))
		if frame := rest[chunkHeader : chunkHeader+size]; string(rest[:4]) == "ANMF" && size > frameHeader {
			chunks := frame[frameHeader:]
			if bytes.HasPrefix(chunks, []byte("ALPH")) { // which must be announced, with the frame's size
				chunks = slices.Concat([]byte("VP8X\x0a\x00\x00\x00"), []byte{hasAlpha, 0, 0, 0}, frame[6:12], chunks)
			}
			return slices.Concat(binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(4+len(chunks))), []byte("WEBP"), chunks)
		}
		rest = rest[min(len(rest), chunkHeader+size+size%2):]
	}
	return file
}

// widenRange corrects a lossy WebP picture, whose levels are those of video, and which Go would read as a JPEG's.
func widenRange(source image.Image) {
	planes, isLossy := source.(*image.YCbCr)
	if withAlpha, hasAlpha := source.(*image.NYCbCrA); hasAlpha {
		planes = &withAlpha.YCbCr
	} else if !isLossy {
		return
	}
	widen := func(plane []byte, zero, span, newZero float32) {
		for i, level := range plane {
			plane[i] = byte(min(255, max(0, newZero+(float32(level)-zero)*255/span+0.5)))
		}
	}
	widen(planes.Y, 16, 219, 0)
	widen(planes.Cb, 128, 224, 128)
	widen(planes.Cr, 128, 224, 128)
}
