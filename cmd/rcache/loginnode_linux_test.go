package main

import (
	"strings"
	"testing"

	"rcache/internal/testenv"
)

// fillLoginNode gives an account a tree of several frames and many files, and a recipe.
func fillLoginNode(a account) {
	if testenv.Race {
		a.Skip("the race detector needs more than these limits allow")
	}
	a.addRecipe("lib", `echo 'int main(void) { return 0; }' > a.c; cc a.c -o "$1/program"`)
	a.must(`rcache key create; mkdir large; head -c 1M /dev/urandom > block
		for n in $(seq 60); do cat block; done > large/file
		seq 600 | split -l 1 -a 3 - large/small`)
}

func TestCommandsWorkWithinALoginNodesLimits(t *testing.T) {
	t.Parallel()
	for i, limit := range []string{"-u 64", "-n 64", "-v 1048576", "-d 400000"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			a := newAccount(t, 64210+uint32(i))
			fillLoginNode(a)
			a.must(`export GOMAXPROCS=256; ulimit ` + limit + `
				for name in a b c; do rcache push --prefix large --cache cache $name@1; done
				rcache install --cache cache --root root a b c
				diff -r large root/b-*
				rcache verify --root root
				rcache bundle create --cache cache -o all.zip a b c
				rcache copy all.zip second
				rcache verify second
				rcache install --build --repo repo --root root lib
				root/lib-*/program
				rcache uninstall --root root a b c`)
		})
	}
}

func TestOtherProgramsOfTheUserLeaveLessRoom(t *testing.T) {
	t.Parallel()
	a := newAccount(t, 64220)
	out := a.must(`export GOMAXPROCS=256; ulimit -u 104
		rcache --help | grep -e --jobs
		for n in $(seq 64); do sleep 600 &> /dev/null & done
		trap 'kill $(jobs -p)' EXIT
		rcache --help | grep -e --jobs`)
	alone, crowded, _ := strings.Cut(out, "\n")
	if !strings.Contains(alone, "(default 6)") || !strings.Contains(crowded, "(default 2)") {
		t.Errorf("got:\n%s", out)
	}
}

func TestErrorsNameTheLimit(t *testing.T) {
	t.Parallel()
	a := newAccount(t, 64221)
	fillLoginNode(a)
	a.addRecipe("greedy", `for n in $(seq 100); do sleep 30 & done`)
	for script, want := range map[string]string{
		"ulimit -n 9; rcache push --prefix large a@1":   "`ulimit -n` is 9",
		"ulimit -f 100; rcache push --prefix large a@1": "`ulimit -f` is 100",
		"ulimit -u 64; rcache build --repo repo greedy": "`ulimit -u` is 64",
	} {
		if out, err := a.run(script); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: want %s, and got %v:\n%s", script, want, err, out)
		}
	}
}
