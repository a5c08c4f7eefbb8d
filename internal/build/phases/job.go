// Package phases runs a recipe's build phases, in the environment that recipes expect.
//
// A build changes the working folder and the environment of its process, and runs code that nobody
// has reviewed. So the parent describes it as a [Job] and starts a child process that does it.
package phases

import (
	"fmt"
	"os"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"rcache/buildcache/runenv"
	"rcache/internal/build/replay"
	"rcache/internal/build/wrapper"
	"rcache/internal/recipe/buildapi"
	"rcache/internal/text/redact"
)

// Job is all that a child process needs to build one package. Paths are absolute.
type Job struct {
	Repos []string        `json:"repos"` // recipe repositories in order, without the embedded one
	Lock  json.RawMessage `json:"lock"`  // the concrete graph, as a spack.lock
	Hash  string          `json:"hash"`  // the node to build
	// Prefixes holds the prefix of every node by hash. An external that is left out has its own.
	Prefixes map[string]string `json:"prefixes"`
	// Padding describes the root of those prefixes, if it is padded.
	Padding wrapper.Padding `json:"padding,omitzero"`
	// Stage is the build's scratch folder. The child keeps its HOME, its temporary files and the
	// links to the compiler wrapper there.
	Stage  string `json:"stage"`
	Source string `json:"source"` // the unpacked source, with the patch directives applied
	Jobs   int    `json:"jobs"`   // how many processes the build may run at once
	// Outside is the path of the stage for the parent, if Stage leads there only for the child.
	Outside string `json:"-"`
	// Jobserver, if set, is a FIFO of tokens that every make of all builds draws on.
	Jobserver string `json:"jobserver,omitempty"`
	// Attributes holds the configuration's package_attributes, by package.
	Attributes map[string]map[string]any `json:"attributes,omitempty"`
	// Logins holds the passwords that the lock leaves out of the variables of externals.
	Logins []redact.Login `json:"logins,omitempty"`
	// Variables are the changes with which the environment begins: the configuration's and those of modules.
	Variables runenv.Ops `json:"variables,omitempty"`
	// ProxyHost, if set, is where the child listens for the parent's proxy. It needs a Lifeline, unless it replays.
	ProxyHost string `json:"proxy_host,omitempty"`
	// Lifeline, if set, is the socket that becomes the child's standard input.
	Lifeline *os.File `json:"-"`
	// Runpath has the linker write RUNPATH in place of RPATH.
	Runpath bool `json:"runpath,omitempty"`
	// Ccache, if set, is the folder in which ccache is to keep what it compiles.
	Ccache string `json:"ccache,omitempty"`
	// Licenses, if set, is the folder in which the site keeps licence files.
	Licenses string `json:"licenses,omitempty"`
	// TreeLicenses is the folder in which an install tree offers those, below its root.
	TreeLicenses string `json:"tree_licenses,omitempty"`
	Task         Task   `json:"task,omitempty"`
	// Journal, if set, has a build recorded. A replay needs it.
	Journal *Journal `json:"journal,omitempty"`
}

// A Task is what a child is to do.
type Task string

// The tasks.
const (
	Build        Task = ""            // run the phases
	CheckedBuild Task = "checked"     // run the phases with the recipe's checks
	Replay       Task = "replay"      // run the phases against the record of an earlier build, with no effect
	Test         Task = "test"        // run the test_ methods of the installed package
	Environment  Task = "environment" // only report the environment
	Arguments    Task = "arguments"   // only report the environment and the arguments
)

// Result is what a build reports.
type Result struct {
	// RunEnv is what the recipes say that the package needs in order to run. It names the job's prefixes.
	RunEnv runenv.Ops `json:"run_env,omitempty"`
	// Warnings say what the entry will lack. Each follows the package's name and a colon.
	Warnings []string `json:"warnings,omitempty"`
	// Wrappers holds the language of each path in the stage that stood for one of the package's compilers.
	Wrappers map[string]string `json:"wrappers,omitempty"`
	// Compilers holds, by language, the program of each that is no external, as "./PATH" below its prefix.
	Compilers map[string]string `json:"compilers,omitempty"`
	// InstallHook says that the recipe has code to run after an install from a cache, and that it failed.
	InstallHook bool `json:"install_hook,omitempty"`
	// LicenseFile is the file in a tree's folder of licences that the package has links to.
	LicenseFile string `json:"license_file,omitempty"`
	// Env holds the variables that the build sets or changes, and Args what the recipe adds to its
	// build system's first command. A build reports neither.
	Env  map[string]string `json:"env,omitempty"`
	Args []string          `json:"args,omitempty"`
	// Tests holds the outcomes of the task Test.
	Tests []buildapi.TestOutcome `json:"tests,omitempty"`

	// Trace is what the recipe did, if the job has a journal, and Doubt why that cannot be replayed.
	Trace replay.Trace `json:"trace,omitzero"`
	Doubt string       `json:"doubt,omitempty"`
	// Divergence is where a replay left its record. The result then has nothing else.
	Divergence *replay.Divergence `json:"divergence,omitempty"`

	Failure *Failure `json:"failure,omitempty"`
}

// Failure says where and why a build stopped.
type Failure struct {
	Phase   string `json:"phase"`          // a phase of the recipe, or a step such as "setup" or "patch"
	File    string `json:"file,omitempty"` // the innermost recipe code that was running
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// IsAfterPatch reports whether the build got past the recipe's patch method.
func (f *Failure) IsAfterPatch() bool {
	return !slices.Contains([]string{"setup", "stage", "patch"}, f.Phase)
}

func (f *Failure) Error() string {
	if f.File == "" {
		return fmt.Sprintf("phase %s: %s", f.Phase, f.Message)
	}
	return fmt.Sprintf("phase %s: %s:%d: %s", f.Phase, f.File, f.Line, f.Message)
}
