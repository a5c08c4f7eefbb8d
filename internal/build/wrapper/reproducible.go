package wrapper

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// PathMapVariable names the variable that holds STAGE=PATH for the compiler in a variable such as CC.
// What that compiler makes then has PATH for STAGE. Only GCC and Clang may be given it.
func PathMapVariable(compiler string) string { return "RCACHE_PATH_MAP_" + compiler }

// LastFlagsVariable names the variable that holds flags for the compiler in a variable such as CC.
// They come after all others, so that no flag of the package undoes them.
func LastFlagsVariable(compiler string) string { return "RCACHE_LAST_FLAGS_" + compiler }

func lastFlags(t tool, env environment) []string {
	if !t.isCompiler() {
		return nil
	}
	return strings.Fields(env(LastFlagsVariable(t.variables().compiler)))
}

// reproducibleFlags returns what keeps the stage's place and chance out of a compiler's output.
func reproducibleFlags(t tool, args []string, env environment) (flags []string) {
	pathMap := env(PathMapVariable(t.variables().compiler))
	stage, usual, _ := strings.Cut(pathMap, "=")
	if pathMap == "" || strings.Contains(usual, "=") {
		return nil
	}
	switch {
	case stage == usual:
	case isSameFile(stage, usual):
		flags = append(flags, "-ffile-prefix-map="+pathMap)
	default:
		// A program that the build runs may look for its data by __FILE__, which must then stay true.
		flags = append(flags, "-fdebug-prefix-map="+pathMap)
	}
	if slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-flto") }) {
		flags = append(flags, seedFlag(args, stage, usual))
	}
	return flags
}

// seedFlag replaces the random number in the names that GCC gives to the sections of link-time optimisation.
// It must differ from object to object, so it covers the folder and the files that a command names, but no prefix.
func seedFlag(args []string, stage, usual string) string {
	folder, _ := os.Getwd() // the files alone tell most objects apart
	var names []string
	for _, name := range append([]string{folder}, args...) {
		rest, isInStage := strings.CutPrefix(name, stage)
		switch {
		case isInStage:
			names = append(names, usual+rest)
		case path.IsAbs(name):
			names = append(names, "/"+path.Base(name))
		case !strings.HasPrefix(name, "-"):
			names = append(names, name)
		}
	}
	seed := sha256.Sum256([]byte(strings.Join(names, " ")))
	return fmt.Sprintf("-frandom-seed=%#x", seed[:8])
}

func isSameFile(one, other string) bool {
	oneInfo, _ := os.Stat(one)
	otherInfo, _ := os.Stat(other)
	return os.SameFile(oneInfo, otherInfo) // false if either is unknown
}
