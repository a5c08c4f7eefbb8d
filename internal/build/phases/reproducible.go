package phases

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"rcache/buildcache/masked"
	"rcache/internal/build/sandbox"
	"rcache/internal/build/stage"
	"rcache/internal/build/steady"
	"rcache/internal/build/wrapper"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

// This file keeps the day, the user, the home and the hash out of what a build makes.

// setConstants fixes what tools would take from the clock, the machine or a random source.
func (b *build) setConstants() {
	b.set("LC_ALL", "C")
	b.set("CONFIG_SITE", os.DevNull)
	b.set("SOURCE_DATE_EPOCH", strconv.Itoa(stage.SourceDate))
	b.set("TZ", "UTC0")
	b.set("PYTHONHASHSEED", "0")
	b.set("PERL_HASH_SEED", "0")
}

// steadyCompiler has the wrapper keep the hash and the stage's place out of a compiler's output.
func (b *build) steadyCompiler(driver buildapi.Driver, compiler *spec.Node) {
	// The linker would store the string "r" as the end of a prefix whose hash ends in that letter.
	// The file would then depend on the hash, and under another one the program would read another string.
	if compiler.Name == "gcc" {
		b.set(wrapper.LastFlagsVariable(driver.Variable), "-fno-merge-constants")
	}
	// Whoever builds by hand wants a debugger to find the sources where they are.
	isByHand := !slices.Contains([]Task{Build, CheckedBuild, Replay}, b.job.Task)
	if !isByHand && mapsPaths(compiler, driver.Language) {
		b.set(wrapper.PathMapVariable(driver.Variable), b.Stage+"="+b.usualStage())
	}
}

func (b *build) usualStage() string { return stage.FixedPath(sandbox.TempFolder, b.root) }

// mapsPaths reports whether a compiler has the options -ffile-prefix-map and -frandom-seed.
func mapsPaths(compiler *spec.Node, language string) bool {
	if compiler.Satisfies(spec.MustParse("gcc@8:")) {
		return true
	}
	for _, clang := range []string{"llvm@10:", "llvm-amdgpu@4:", "aocc@3:", "intel-oneapi-compilers@2022:"} {
		if compiler.Satisfies(spec.MustParse(clang)) {
			return language != "fortran"
		}
	}
	return false
}

// steadyFiles must come before the RPATHs are tidied, as it goes by the prefixes that the linker saw.
func (b *build) steadyFiles() error {
	own := b.Location(b.root)
	prefixes := []masked.Prefix{{Path: filepath.Dir(own), Label: "root"}}
	for _, path := range slices.Compact([]string{b.Stage, b.usualStage()}) {
		prefixes = append(prefixes, masked.Prefix{Path: path, Label: steady.StageLabel})
	}
	for _, node := range spec.PostOrder(spec.AllTypes, b.root) {
		if prefix := b.job.Prefixes[node.Hash]; prefix != "" {
			prefixes = append(prefixes, masked.Prefix{Path: prefix, Label: "prefix " + node.Name})
		}
	}
	// The parent wrote the job's file just before the build began.
	info, err := os.Stat(b.job.file("job"))
	if err != nil {
		return err
	}
	hasCompiler := len(b.wrapperFolders) > 0
	return steady.Tree(own, steady.Build{Start: info.ModTime(), Prefixes: prefixes, HasCompiler: hasCompiler})
}
