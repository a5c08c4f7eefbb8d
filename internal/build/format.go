package build

import (
	"errors"
	"slices"
)

// A Format says how entries are written. It is a flag's value, and the zero value is OwnFormat.
type Format string

// The formats.
const (
	OwnFormat   Format = "rcache"
	SpackFormat Format = "spack"
	BothFormats Format = "both"
)

// Set implements a flag.
func (f *Format) Set(text string) error {
	if !slices.Contains([]Format{OwnFormat, SpackFormat, BothFormats}, Format(text)) {
		return errors.New("the formats are rcache, spack and both")
	}
	*f = Format(text)
	return nil
}

// Type implements a flag.
func (*Format) Type() string { return "FORMAT" }

func (f Format) String() string { return string(f) }

// HasOwn reports whether rcache's own format is written.
func (f Format) HasOwn() bool { return f != SpackFormat }

// HasSpack reports whether Spack's format is written.
func (f Format) HasSpack() bool { return f == SpackFormat || f == BothFormats }
