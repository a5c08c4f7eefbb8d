package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"rcache/verify"
)

func init() {
	scriptCommands["stack"] = scriptCommand("NAME[:DEP,...]...", writeStack)
	scriptCommands["await"] = scriptCommand("SHELL-COMMAND", await)
	scriptCommands["example"] = scriptCommand("PAGE FILE", example)
}

// stackRecipe builds a library and a program, which prints how many paths lead down from it.
// The build fails if $WORK/fail-NAME exists, and does not end while $WORK/hold-NAME does.
const stackRecipe = `import os

from spack.package import *


class %[1]s(Package):
    version("1.0", url="file://%[2]s/upstream/%[3]s-1.0.c", sha256="%[4]s", expand=False)
    variant("fast", default=False, description="Has no effect")
    depends_on("c", type="build")
    deps = "%[5]s".split()
    for dep in deps:
        depends_on(dep)

    def install(self, spec, prefix):
        mkdirp(prefix.lib, prefix.bin)
        work = 'echo at work; while ls "$0" | grep -qx hold-$1; do sleep 0.1; done; ! ls "$0" | grep -x fail-$1'
        which("sh")("-c", work, "%[2]s", self.name)
        cc = Executable(os.environ["CC"])
        libs = ["-l" + dep for dep in self.deps]
        cc("-shared", "-fPIC", "%[3]s-1.0.c", *libs, "-o", join_path(prefix.lib, "lib%[3]s.so"))
        cc("-DMAIN", "%[3]s-1.0.c", *libs, "-o", join_path(prefix.bin, self.name))
`

// writeStack writes recipes to repo, and their sources to upstream.
func writeStack(ts *testscript.TestScript, packages []string) {
	writeFile(ts, "repo/repo.yaml", "repo:\n  namespace: test\n")
	for _, line := range packages {
		name, list, _ := strings.Cut(line, ":")
		deps := strings.FieldsFunc(list, func(c rune) bool { return c == ',' })
		source, sum := "#include <stdio.h>\n", "1"
		for _, dep := range deps {
			source, sum = source+"int "+dep+"(void);\n", sum+" + "+dep+"()"
		}
		source += fmt.Sprintf("int %s(void) { return %s; }\n", name, sum)
		source += fmt.Sprintf("#ifdef MAIN\nint main(void) { printf(\"%%d\\n\", %s()); }\n#endif\n", name)
		writeFile(ts, filepath.Join("upstream", name+"-1.0.c"), source)
		class := strings.ToUpper(name[:1]) + name[1:]
		writeFile(ts, filepath.Join("repo/packages", name, "package.py"), fmt.Sprintf(stackRecipe,
			class, ts.Getenv("WORK"), name, verify.Sum([]byte(source)).Hex(), strings.Join(deps, " ")))
	}
}

// await repeats a shell command until it succeeds.
func await(ts *testscript.TestScript, args []string) {
	start := time.Now()
	for ; ts.Exec("sh", "-c", "exec 2>/dev/null; "+args[0]) != nil; time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > 3*time.Minute {
			ts.Fatalf("%s has not come true", args[0])
		}
	}
}

// example copies from a page of the manual the block of code that starts with the comment "# FILE".
func example(ts *testscript.TestScript, args []string) {
	_, rest, found := strings.Cut(ts.ReadFile(filepath.Join(ts.Getenv("MODULE"), "docs", args[0])), "\n# "+args[1]+"\n")
	if !found {
		ts.Fatalf("%s does not show %s", args[0], args[1])
	}
	block, _, _ := strings.Cut(rest, "```")
	writeFile(ts, args[1], block)
}
