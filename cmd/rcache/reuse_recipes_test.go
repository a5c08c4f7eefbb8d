package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing/fstest"
)

// An effect is one way for a recipe to put a WORD into its prefix, in the file or folder OUT.
type effect struct{ name, code string }

// ownEffects take their word from the recipe's own code.
var ownEffects = []effect{
	{"argument", `sh("-c", f"echo WORD > {OUT}")`},
	{"captured output", `save(OUT, Executable("cat")("data/WORD/file", output=str).upper())`},
	{"computed text", `save(OUT, Executable("cat")("patched", output=str) + "WORD")`},
	{"redirected input", `Executable("cat")(input="data/WORD/file", output=OUT)`},
	{"extra variable", `sh("-c", f"echo $EXTRA > {OUT}", extra_env={"EXTRA": "WORD"})`},
	{"default variable", `program = which("sh"); program.add_default_env("OWN", "WORD")
program("-c", f"echo $OWN > {OUT}")`},
	{"os.environ", `os.environ["GLOBAL"] = "WORD"; sh("-c", f"echo $GLOBAL > {OUT}"); del os.environ["GLOBAL"]`},
	{"working folder", `with working_dir("data/WORD"): sh("-c", f"cat file > {OUT}")`},
	{"subprocess input", `subprocess.run(["sh", "-c", f"cat > {OUT}"], input=b"WORD", check=True)`},
	{"subprocess folder", `subprocess.check_call(f"cat file > {OUT}", shell=True, cwd="data/WORD")`},
	{"filter_file", `install("template", OUT); filter_file("@WHAT@", "WORD " + prefix.lib, OUT)`},
	{"filter_file function", `install("template", OUT); filter_file("@(WHAT)@", lambda m: m.group(1) + "WORD", OUT)`},
	{"script", `save("script", f"echo WORD > {OUT}"); sh("script")`},
	{"append", `save(OUT, "first")
with open(OUT, "a") as f: print("WORD", file=f)`},
	{"read", `save(OUT, open("data/WORD/file").read())`},
	{"pathlib", `pathlib.Path(OUT).write_text("WORD")`},
	{"glob", `shutil.copy(glob.glob("data/WORD*/f*")[0], OUT)`},
	{"find", `install(find("data", "only-WORD")[0], OUT)`},
	{"install_tree", `install_tree("data/WORD", OUT)`},
	{"install_tree filter", `install_tree("data", OUT, ignore=lambda path: "WORD" in path)`},
	{"symlink", `symlink(join_path(prefix, "WORD"), OUT)`},
	{"mode", `save(OUT, ""); os.chmod(OUT, 0o755 if "WORD" == "red" else 0o644)`},
	{"removal", `install_tree("data", OUT); remove_linked_tree(join_path(OUT, "WORD"))`},
	{"optional step", `if "WORD" == "red": sh("-c", f"echo > {OUT}")`},
	{"order of steps", `for n in sorted("12", reverse="WORD" == "red"): sh("-c", f"echo {n} >> {OUT}")`},
	{"choice of folder", `symlink(prefix.join("lib" if "WORD" == "red" else "bin"), OUT)`},
	{"umask", `old = os.umask(0o77 if "WORD" == "red" else 0o22); sh("-c", f"umask > {OUT}"); os.umask(old)`},
}

// looseEffects use a file that belongs to no package, and so is in no hash. Each file has its effect's name.
var looseEffects = []effect{
	{"loose argument", `Executable("cat")(LOOSE, output=OUT)`},
	{"loose input", `Executable("cat")(input=LOOSE, output=OUT)`},
	{"loose copy", `install(LOOSE, OUT)`},
	{"loose variable", `sh("-c", f'cat "$FILE" > {OUT}', extra_env={"FILE": LOOSE})`},
}

// helperScript shows a program the recipe's folder. It could read the recipe too, so no edit of that is harmless.
var helperScript = effect{"helper", `sh(join_path(self.package_dir, "helper", "run.sh"), OUT)`}

// dependencysFile reads a file beside the dependency's recipe.
var dependencysFile = effect{"file beside a dependency's recipe", `folder = used.package.package_dir
sh("-c", f"cd {folder}; cat extra.txt > {OUT}")`}

// leaks put a hash where relocation does not reach, so a package with one may never take another hash's files.
var leaks = []effect{
	{"hash", `save(OUT, spec.dag_hash())`},
	{"short hash", `save(OUT, spec.format("{hash:7}"))`},
	{"hash in capitals", `save(OUT, spec.dag_hash().upper())`},
	{"hash as a file's name", `mkdirp(join_path(OUT, spec.dag_hash(8)))`},
	{"hash of the external", `save(OUT, spec["outside"].dag_hash())`},
	{"base name", `save(OUT, os.path.basename(prefix))`},
	{"base name from a program", `sh("-c", f"basename {prefix} > {OUT}")`},
	{"compressed prefix", `sh("-c", f"yes {prefix} | head -n 9 | gzip -n > {OUT}.gz")`},
	{"prefix without slashes", `sh("-c", f"echo {prefix} | tr /a-z _A-Z > {OUT}")`},
	{"wide base name", `sh("-c", f"basename {prefix} | iconv -t UTF-16LE > {OUT}")`},
}

const (
	genRepository = "repo/spack_repo/generated"
	buildOnly     = `"build"`
)

var edgeTypes = []string{`("build", "link")`, `("build", "run")`, buildOnly}

// A genPackage is a generated recipe. Its words are all that edits change.
type genPackage struct {
	name       string
	dependency *genPackage // nil for the first package
	types      string      // of the edge to it
	effects    []effect
	passing    *effect           // is there for one edit only
	isBlind    bool              // it does not read the files of its dependency
	words      map[string]string // by the name of an effect or of a placeholder; the default is "red"
}

func (p *genPackage) word(name string) string {
	if word, ok := p.words[name]; ok {
		return word
	}
	return "red"
}

var placeholder = regexp.MustCompile(`<[a-z][a-z ']*>`)

// fill replaces each <placeholder> of a text by the package's word for it.
func (p *genPackage) fill(text string) string {
	return placeholder.ReplaceAllStringFunc(text, func(name string) string { return p.word(strings.Trim(name, "<>")) })
}

// genRecipe reaches its prefix in every way that is not one of the effects.
const genRecipe = `import glob, os, pathlib, shutil, subprocess
from spack_repo.generated.build_systems.common import Common, save
from spack.package import *

class %[1]s(Common):
    url = "file://%[2]s"
    version("1.0", sha256="%[3]x")
    variant("colour", default="<variant>", description="")
    patch("change.patch")
    patch("moving.patch", working_dir="data/<folder of a patch>")
    resource(name="more", url="file://%[2]s", sha256="%[3]x", placement="more-<place of a resource>")
    depends_on("outside")
    %[4]s
    motto = "<attribute>"
    unread = "<unread attribute>"

    def setup_build_environment(self, env):
        env.set("MINE", "<build environment>")

    def setup_run_environment(self, env):
        env.set("RUN_%[1]s", self.prefix.join("<run environment>"))

    def setup_dependent_build_environment(self, env, dependent):
        env.set("FROM_%[1]s", "<environment hook>")

    def setup_dependent_package(self, module, dependent):
        module.gift_of_%[1]s = "<module hook>"

    def install(self, spec, prefix):
        print("<print>")
        sh = which("sh")
        if spec.satisfies("@2:"):
            sh("-c", "echo <dead branch>")
        sh("-c", "echo <idle step> > scratch")
        sh("-c", f"echo $MINE | cat - source patched data/*/patched > {prefix.inputs}")
        sh("-c", f"echo more-* > {prefix.resource}")
        save(prefix.colour, spec.variants["colour"].value)
        save(prefix.beside, open(join_path(self.package_dir, "read.txt")).read())
        sh("-c", f"outside-tool | cat - {spec['outside'].prefix}/share/data > {prefix.outside}")
%[5]s`

// genUse makes what a dependency's recipe offers a part of the package.
const genUse = `used = spec["NAME"]
save(prefix.told, used.package.motto + gift_of_CLASS)
sh("-c", f"echo $FROM_CLASS > {prefix.heard}")
symlink(prefix if "<choice of prefix>" == "red" else used.prefix, prefix.chosen)
save(prefix.below, used.prefix)`

// genRead does the same for the dependency's files.
const genRead = `with working_dir(used.prefix):
    sh("-c", f"find . -printf '%p %m %l\\n' | sort > {prefix.listed}")
    sh("-c", f"find . -type f | sort | xargs cat > {prefix.seen}")`

// genReadOn reads a package that the recipe knows only through a file of its dependency.
const genReadOn = `sh("-c", f"cat $(cat {used.prefix}/below)/inputs > {prefix.deep}")`

// genCompile gives the first package a program, which holds its prefix, a flag and the external's header.
const genCompile = `save(prefix.below, prefix)
mkdirp(prefix.bin)
Executable(spack_cc)("-g", "-O1", f'-DPREFIX="{prefix}"', "main.c", "-o", prefix.bin.main)`

const genBase = `from spack_repo.builtin.build_systems.generic import Package
from spack.package import *

def save(path, text):
    with open(path, "w") as f:
        f.write(text)

class Common(Package):
    def unused(self):
        return "<unused method of the base>"

    @run_after("install")
    def stamp(self):
        save(self.prefix.stamp, "<base class>")
`

const genExternal = `from spack_repo.builtin.build_systems.generic import Package
from spack.package import *

class Outside(Package):
    has_code = False
    version("1.0")
    edition = "<external's recipe>"
`

const genManifest = `spack:
  specs: [%s]
  packages:
    outside: {buildable: false, externals: [{spec: outside@1.0, prefix: %s}]}
    %s: {require: 'cflags=-DFLAG=<flags>'}
`

const genMain = `#include <outside.h>
#define QUOTE(word) #word
#define TEXT(macro) QUOTE(macro)
const char *words = TEXT(FLAG) OUTSIDE, *prefix = PREFIX;
/* A linker may store one of these as the last letter of the prefix. */
const char *letters[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p",
	"q", "r", "s", "t", "u", "v", "w", "x", "y", "z", "2", "3", "4", "5", "6", "7"};
int main(void) { return 0; }
`

func (p *genPackage) class() string { return strings.ToUpper(p.name[:1]) + p.name[1:] }

// steps returns the end of the recipe's install method. The loose files will be in a folder.
func (p *genPackage) steps(looseFolder string) []string {
	steps := []string{genCompile}
	if used := p.dependency; used != nil {
		steps = []string{strings.NewReplacer("NAME", used.name, "CLASS", used.class()).Replace(p.fill(genUse))}
		if !p.isBlind {
			steps = append(steps, genRead)
		}
		// What only the dependency's build needed may not be installed.
		if used.types != buildOnly {
			steps = append(steps, genReadOn)
		}
	}
	effects := p.effects
	if p.passing != nil {
		effects = append(slices.Clone(effects), *p.passing)
	}
	for i, e := range effects {
		words := strings.NewReplacer("WORD", p.word(e.name), "LOOSE", strconv.Quote(looseFolder+"/"+e.name))
		steps = append(steps, fmt.Sprintf("OUT = prefix.out%d", i), words.Replace(e.code))
	}
	return steps
}

// files returns the recipe, what lies beside it and the source, by their paths. dir is the top of the test's files.
func (p *genPackage) files(dir string) map[string]string {
	source := p.source()
	folder := genRepository + "/packages/" + p.name
	tarball := p.name + "-1.0.tar"
	directive := `depends_on("c", type="build")`
	if p.dependency != nil {
		directive = fmt.Sprintf("depends_on(%q, type=%s)", p.dependency.name, p.types)
	}
	const indent = "        "
	body := indent + strings.ReplaceAll(strings.Join(p.steps(dir+"/loose"), "\n"), "\n", "\n"+indent) + "\n"
	recipe := fmt.Sprintf(p.fill(genRecipe), p.class(), dir+"/"+tarball, sha256.Sum256(source), directive, body)
	return map[string]string{
		tarball:                   string(source),
		folder + "/package.py":    recipe,
		folder + "/change.patch":  p.fill("--- a/patched\n+++ b/patched\n@@ -1 +1 @@\n-before\n+<patch>\n"),
		folder + "/moving.patch":  "--- a/patched\n+++ b/patched\n@@ -1 +1 @@\n-before\n+here\n",
		folder + "/read.txt":      p.fill("<file that the recipe reads>"),
		folder + "/helper/run.sh": p.fill(`echo <file that a program runs> | cat - "${0%/*}/../extra.txt" > "$1"`),
		folder + "/extra.txt":     p.fill("<file that only a program names>"),
	}
}

func (p *genPackage) source() []byte {
	texts := map[string]string{
		"source":   p.fill("<source>\n"),
		"patched":  "before\n",
		"template": "It is @WHAT@.\n",
		"main.c":   genMain,
	}
	for _, word := range modelWords {
		texts["data/"+word+"/file"] = word
		texts["data/"+word+"/patched"] = texts["patched"]
		texts["data/"+word+"/only-"+word] = word
	}
	files := fstest.MapFS{}
	for name, text := range texts {
		files["top/"+name] = &fstest.MapFile{Data: []byte(text), Mode: 0o644}
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	_ = writer.AddFS(files) // Memory does not fail, and a bad archive would stop the build.
	_ = writer.Close()
	return archive.Bytes()
}
