package stdlib_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rcache/internal/python/interp"
	"rcache/internal/python/stdlib"
	"rcache/internal/python/syntax"
	"rcache/internal/testenv"
)

// evaluate runs a program and returns what it printed.
func evaluate(t *testing.T, src string, cfg interp.Config, platform stdlib.Platform) (string, error) {
	t.Helper()
	tree, err := syntax.Parse("recipe.py", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	cfg.Importer, cfg.Builtins, cfg.Stdout = stdlib.Importer(platform), stdlib.Builtins(), &out
	in := interp.New(cfg)
	defer in.Close()
	_, err = in.Load("recipe", &interp.ModuleCode{Tree: tree})
	return out.String(), err
}

// load runs a program as a recipe is loaded.
func load(t *testing.T, src string) (string, error) {
	t.Helper()
	return evaluate(t, src, interp.Config{Budget: interp.Budget{Steps: 1 << 20, Memory: 1 << 26}}, stdlib.Platform{})
}

const show = `def show(f):
    try:
        print(repr(f()))
    except Exception as e:
        print("raised", type(e).__name__.replace("PatternError", "error"))
`

// questions turns each line "? EXPR" into one that prints the value or the class of the exception.
func questions(script string) (program string, asked []string) {
	program = show
	for line := range strings.SplitSeq(script, "\n") {
		if expr, ok := strings.CutPrefix(line, "? "); ok {
			line, asked = "show(lambda: ("+expr+"))", append(asked, expr)
		}
		program += line + "\n"
	}
	return program, asked
}

func TestModulesAnswerAsCPythonDoes(t *testing.T) {
	python := testenv.Program(t, "python3")
	scripts, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(scripts) == 0 {
		t.Fatal("no scripts", err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			text, err := os.ReadFile(script)
			if err != nil {
				t.Fatal(err)
			}
			program, asked := questions(string(text))
			cmd := exec.Command(python, "-W", "ignore", "-X", "utf8", "-c", program)
			cmd.Dir = t.TempDir()
			want, err := cmd.CombinedOutput()
			if err != nil {
				t.Fatalf("CPython: %v\n%s", err, want)
			}
			t.Chdir(t.TempDir())
			got, err := evaluate(t, program, interp.Config{AllowEffects: true}, stdlib.Platform{})
			gotLines, wantLines := strings.Split(got, "\n"), strings.Split(string(want), "\n")
			if err != nil || len(gotLines) != len(asked)+1 || len(wantLines) != len(asked)+1 {
				t.Fatalf("%d questions, %d answers, and %d from CPython: %v",
					len(asked), len(gotLines)-1, len(wantLines)-1, err)
			}
			for i, expr := range asked {
				if gotLines[i] != wantLines[i] {
					t.Errorf("%s\n got %s\nwant %s", expr, gotLines[i], wantLines[i])
				}
			}
		})
	}
}

func wantFailure(t *testing.T, imports, statement, message string) {
	t.Helper()
	// No handler may hide these failures.
	_, err := load(t, imports+"\ntry:\n    "+statement+"\nexcept: pass")
	if err == nil || !strings.Contains(err.Error(), "recipe.py:3: ") || !strings.Contains(err.Error(), message) {
		t.Errorf("%s: got %v, want an error on line 3 with %q", statement, err, message)
	}
}

func TestLoadingNeverWritesOrStartsAProgram(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	if err := os.WriteFile("f", []byte("kept"), 0o644); err != nil {
		t.Fatal(err)
	}
	const imports = "import os, shutil, socket, subprocess, tarfile, tempfile, time; from pathlib import Path"
	for _, statement := range []string{
		`open("f", "w")`, `open("f", "r+")`, `open("g", "ab")`, `os.open("g", os.O_CREAT)`,
		`os.remove("f")`, `os.unlink("f")`, `os.rename("f", "g")`, `os.replace("f", "g")`,
		`os.link("f", "g")`, `os.symlink("f", "g")`,
		`os.mkdir("g")`, `os.makedirs("g")`, `os.rmdir("g")`, `os.removedirs("g")`,
		`os.chmod("f", 0)`, `os.utime("f")`, `os.chdir(".")`, `os.umask(0o22)`,
		`os.system("true")`, `os.popen("true")`,
		`subprocess.run("true")`, `subprocess.Popen("true")`, `subprocess.check_output("true")`,
		`shutil.copy("f", "g")`, `shutil.copy2("f", "g")`, `shutil.copyfile("f", "g")`, `shutil.copymode("f", "f")`,
		`shutil.copytree(".", "g")`, `shutil.move("f", "g")`, `shutil.rmtree("g")`,
		`tempfile.mkdtemp()`, `tempfile.mkstemp()`, `tempfile.TemporaryFile()`, `tempfile.TemporaryDirectory()`,
		`Path("g").touch()`, `Path("f").write_text("")`, `Path("f").unlink()`, `Path("g").mkdir()`,
		`Path("f").rename("g")`, `Path("g").symlink_to("f")`,
		`tarfile.open("f").extractall()`, `time.sleep(1)`, `socket.socket()`,
	} {
		wantFailure(t, imports, statement, "not allowed while a recipe is being loaded")
	}
	if out, err := load(t, `import os; print(os.listdir(), open("f").read())`); out != "['f'] kept\n" {
		t.Errorf("afterwards: %q, %v", out, err)
	}
}

func TestLoadingKeepsChangesOfTheEnvironmentToItself(t *testing.T) {
	t.Setenv("RCACHE_TEST_VARIABLE", "outside")
	const src = `import os; os.environ["RCACHE_TEST_VARIABLE"] += " changed"; print(os.getenv("RCACHE_TEST_VARIABLE"))`
	out, err := load(t, src)
	if after := os.Getenv("RCACHE_TEST_VARIABLE"); out != "outside changed\n" || after != "outside" {
		t.Errorf("the program saw %q, the process %q: %v", out, after, err)
	}
}

func TestWhatIsMissingImportsAndFailsOnUse(t *testing.T) {
	const imports = "import os, re, sqlite3, xml.dom.minidom; from os import fork; from socket import create_server"
	for statement, name := range map[string]string{
		"fork()":                     "os.fork",
		"create_server()":            "socket.create_server",
		"sqlite3.connect('x')":       "sqlite3.connect",
		"xml.dom.minidom.parse('x')": "xml.dom.minidom.parse",
		"1 if os.EX_OK else 2":       "os.EX_OK",
		"os.EX_OK == 0":              "os.EX_OK",
		"f'{os.EX_OK}'":              "os.EX_OK",
		"os.EX_OK.real":              "os.EX_OK.real",
		"re.match('', '').endpos":    "Match.endpos",
	} {
		wantFailure(t, imports, statement, "rcache does not provide "+name)
	}
	if _, err := load(t, "import numpy"); !interp.IsError(err, interp.ModuleNotFoundError) {
		t.Errorf("a module that is not standard gives %v", err)
	}
}

func TestEndlessWorkStopsAtTheBudget(t *testing.T) {
	for _, statement := range []string{
		"list(itertools.count())", "any(itertools.repeat(0))", "any(itertools.cycle([0]))",
		"list(itertools.chain.from_iterable(itertools.repeat(())))",
		"list(itertools.permutations(range(30), 31))", "itertools.product('ab', repeat=10**9)",
		"re.sub('', 'x' * 10**5, 'y' * 10**5)",
	} {
		wantFailure(t, "import itertools, re", statement, "BudgetError")
	}
}

func TestRecipesCanBeShownAnotherMachine(t *testing.T) {
	const src = "import os, platform, sys\n" +
		"print(platform.system(), platform.machine(), sys.platform, os.uname().machine)"
	out, err := evaluate(t, src, interp.Config{}, stdlib.Platform{System: "Darwin", Machine: "arm64"})
	if out != "Darwin arm64 darwin arm64\n" {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestOptionsOfAProcessThatClashAreRefused(t *testing.T) {
	const src = "import subprocess; subprocess.run('true', capture_output=True, stdout=subprocess.PIPE)"
	_, err := evaluate(t, src, interp.Config{AllowEffects: true}, stdlib.Platform{})
	if !interp.IsError(err, interp.TypeError) {
		t.Errorf("got %v, want a TypeError", err)
	}
}
