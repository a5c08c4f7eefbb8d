package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"rcache/buildcache"
)

// A formatFlag is the value of --format.
type formatFlag buildcache.Formats

var formatNames = []string{string(buildcache.OwnFormat), string(buildcache.SpackFormat), string(buildcache.BothFormats)}

func (f *formatFlag) Set(text string) error {
	if !slices.Contains(formatNames, text) {
		return errors.New("the formats are rcache, spack and both")
	}
	*f = formatFlag(text)
	return nil
}

func (*formatFlag) Type() string { return "FORMAT" }

func (f *formatFlag) String() string { return string(*f) }

func addFormatFlag(cmd *cobra.Command, formats *buildcache.Formats) {
	cmd.Flags().Var((*formatFlag)(formats), "format",
		"write entries in this `FORMAT`: rcache (the default), spack or both")
	completeWords(cmd, "format", formatNames...)
}
