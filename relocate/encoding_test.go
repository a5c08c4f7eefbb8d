package relocate_test

import (
	"encoding/binary"
	"errors"
	"strings"
	"testing"
	"unicode/utf16"

	"rcache/relocate"
)

func wide(text string, unit int, order binary.AppendByteOrder) string {
	var encoded []byte
	if unit == 2 {
		for _, u := range utf16.Encode([]rune(text)) {
			encoded = order.AppendUint16(encoded, u)
		}
		return string(encoded)
	}
	for _, character := range text {
		encoded = order.AppendUint32(encoded, uint32(character))
	}
	return string(encoded)
}

func TestWidePrefixMoves(t *testing.T) {
	for _, unit := range []int{2, 4} {
		for _, order := range []binary.AppendByteOrder{binary.LittleEndian, binary.BigEndian} {
			// The second prefix lies across the seam between two parts.
			gap := strings.Repeat("\x00", relocate.MinPart/unit-15)
			for in, want := range map[string]string{
				"\x00/opt/foo/x\x00" + gap + "/opt/foo\x00": "\x00/////n€w/x\x00" + gap + "/////n€w\x00",
				"\x00/opt/foobar\x00":                       "\x00/opt/foobar\x00",
				"\ufeffp=/opt/foo/x\n":                      "\ufeffp=/n€w/x\n",
			} {
				got, err := move(wide(in, unit, order), "/opt/foo", "/n€w")
				if got != wide(want, unit, order) || err != nil {
					t.Errorf("%d bytes, %v: %.20q became %.80q, %v", unit, order, in, got, err)
				}
			}
			_, err := move(wide("\x00/opt/foo\x00", unit, order), "/opt/foo", "/opt/longer")
			if misfit, ok := errors.AsType[*relocate.FitError](err); !ok || misfit.Excess != 3 {
				t.Errorf("%d bytes, %v: got %v; want an excess of 3", unit, order, err)
			}
		}
	}
}

func TestEscapedPrefixMoves(t *testing.T) {
	for in, want := range map[string]string{
		`{"p": "\/opt\/foo\/lib"}`:       `{"p": "\/a b\/lib"}`,
		`"\/home\/opt\/foo"`:             `"\/home\/opt\/foo"`,
		"?p=%2Fopt%2Ffoo%2Flib&/opt/foo": "?p=%2Fa%20b%2Flib&/a b",
		"?p=%2Fhome%2Fopt%2Ffoo":         "?p=%2Fhome%2Fopt%2Ffoo",
		"\x00\\/opt\\/foo\x00":           "\x00/\\/\\/\\/a b\x00",
	} {
		if got, err := move(in, "/opt/foo", "/a b"); got != want || err != nil {
			t.Errorf("%q became %q, %v; want %q", in, got, err, want)
		}
	}
}

func TestStringThatFollowsItsLengthKeepsIt(t *testing.T) {
	for name, c := range map[string]struct {
		lead, tail string
		counted    bool
	}{
		"MessagePack":      {"\x81\xa1p\xac", "/lib", true},
		"Protocol Buffers": {"\x12\x0e-L", "/lib", true},
		"PHP":              {`a:1:{i:0;s:8:"`, `";}`, true},
		"bencode":          {"d1:p12:", "/libe", true},
		"list of paths":    {"/usr/lib/python3.12:", "/lib", false},
		"coloured text":    {"\x1b[1m\t", "\n", false},
		"quoted text":      {"«", "»", false},
		"next line":        {"\x1f\n", "\n", false},
	} {
		want := c.lead + "/new" + c.tail
		if c.counted {
			want = c.lead + "/////new" + c.tail
		}
		if got, err := move(c.lead+"/opt/foo"+c.tail, "/opt/foo", "/new"); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}
