package phases

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"rcache/buildcache/runenv"
	"rcache/internal/python/stdlib"
	"rcache/internal/recipe/buildapi"
	"rcache/spec"
)

// runEnvironment returns what the built package needs in order to run, for any user.
//
// Spack runs the recipes' code for each user who loads the package. Here it runs once, so it is given
// placeholders for all that it asks about the user, and those become references in the result.
func (b *build) runEnvironment() (ops runenv.Ops, warnings []string, err error) {
	started := b.job.baseEnv()
	r := &recording{
		ask:          b.askRunEnvironment,
		texts:        map[string]string{"HOME": started["HOME"], "TMPDIR": started["TMPDIR"]},
		placeholders: runenv.Placeholders{started["HOME"]: "HOME", started["TMPDIR"]: "TMPDIR"},
	}
	// The programs that the code starts must not pass the builder's name on either.
	for _, name := range []string{"USER", "LOGNAME"} {
		if err := os.Setenv(name, r.placeholder(name)); err != nil {
			return nil, nil, err
		}
	}
	r.environment = runenv.Parse(os.Environ())

	// No account has numbers as high as these.
	const uid, gid = 4294967271, 4294967272
	r.placeholders[strconv.Itoa(uid)] = runenv.UserID
	r.placeholders[strconv.Itoa(gid)] = runenv.GroupID
	user := &stdlib.StandIn{
		LookupEnv: r.lookupEnv,
		OnListing: r.noteListing,
		UID:       uid,
		GID:       gid,
		Hostname:  r.placeholder(runenv.Hostname),
	}
	stdlib.ActAs(b.Interp(), user)
	defer stdlib.ActAs(b.Interp(), nil)

	ops, err = r.record(map[string]bool{})
	b.warnOfStage(r, ops)
	slices.Sort(r.warnings)
	return ops, slices.Compact(r.warnings), err
}

// warnOfStage finds values that lead into the stage, as the folder above HOME does. An install
// replaces only the paths of the compiler wrapper there.
func (b *build) warnOfStage(r *recording, ops runenv.Ops) {
	for _, op := range ops {
		if op.Holds(b.Stage) && !op.Holds(b.wrapperRoot()) {
			r.warn("its run environment gives %s a path in the build's stage, which no user has", op.Name)
		}
		b.warnOfStage(r, op.Then)
		b.warnOfStage(r, op.Else)
	}
}

// askRunEnvironment gives dependencies a say: it is Python's recipe that puts an extension on PYTHONPATH.
func (b *build) askRunEnvironment() (runenv.Ops, error) {
	changes := &buildapi.EnvChanges{}
	needed := b.root.Direct(spec.Link | spec.Run)
	for _, dep := range needed {
		if err := b.addExternalExtensions(changes, dep, needed); err != nil {
			return nil, err
		}
		if _, err := b.CallPackage(dep, "setup_dependent_run_environment", changes, b.Spec(b.root)); err != nil {
			return nil, err
		}
	}
	_, err := b.CallPackage(b.root, "setup_run_environment", changes)
	return changes.Ops, err
}

// A recording runs the recipes' code once for each answer to "is this variable set?".
type recording struct {
	ask         func() (runenv.Ops, error)
	environment runenv.Env // of the process, before the code ran

	texts        map[string]string // the placeholder of each variable
	placeholders runenv.Placeholders
	warnings     []string

	assumed   map[string]bool // whether each variable is set, in the run that is under way
	undecided string          // the first other variable that this run has read
	listed    bool            // whether this run has asked for all the variables at once
}

const (
	// placeholderMark has both cases, so that a placeholder no longer matches once it is changed to either.
	placeholderMark = "RcacheUser"

	// mostConditions bounds the runs, which double with each variable.
	mostConditions = 6
)

func (r *recording) placeholder(name string) string {
	if r.texts[name] == "" {
		text := fmt.Sprintf("%s%dValue", placeholderMark, len(r.texts))
		r.texts[name] = text
		r.placeholders[text] = name
		// This is what os.path.abspath makes of it.
		if folder, err := os.Getwd(); err == nil {
			r.placeholders[folder+"/"+text] = name
		}
	}
	return r.texts[name]
}

func (r *recording) lookupEnv(name string) (value string, isSet bool) {
	value, isSet = os.LookupEnv(name)
	if value != r.environment[name] {
		return value, isSet // the code has set it itself
	}
	if r.listed && isSet {
		return value, true // the code has seen the name, and may take it for granted
	}
	isSet, decided := r.assumed[name]
	switch {
	case decided:
	case name == "HOME" || name == "USER" || name == "PATH":
		isSet = true
	case len(r.assumed) == mostConditions:
		r.warn("its run environment reads too many variables, so %s counts as unset", name)
	case r.undecided == "":
		r.undecided = name
	}
	if !isSet {
		return "", false
	}
	return r.placeholder(name), true
}

// noteListing is for code such as dict(os.environ). No entry can say which variables a user will have.
func (r *recording) noteListing() {
	r.listed = true
	r.warn("its run environment reads all of os.environ, and so gets the build's variables and not the user's")
}

func (r *recording) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// record returns the operations for users who have, or lack, the assumed variables.
func (r *recording) record(assumed map[string]bool) (runenv.Ops, error) {
	r.assumed = assumed
	r.undecided = ""
	r.listed = false
	ops, err := r.ask()
	ops = r.withUsersTempFolder(ops)
	if r.undecided != "" {
		return r.recordBothWays(assumed, r.undecided)
	}
	if err != nil {
		return nil, err
	}
	ops = ops.Map(r.placeholders.Refer)
	return slices.DeleteFunc(ops, r.isGarbled), nil
}

// withUsersTempFolder is for the module tempfile, which gives the build's own folder without a question.
func (r *recording) withUsersTempFolder(ops runenv.Ops) runenv.Ops {
	own := r.placeholder("TMPDIR")
	if !slices.ContainsFunc(ops, func(op runenv.Op) bool { return op.Holds(own) }) {
		return ops
	}
	if _, isSet := r.lookupEnv("TMPDIR"); isSet {
		return ops
	}
	return ops.Rewrite(strings.NewReplacer(own, "/tmp").Replace)
}

func (r *recording) recordBothWays(assumed map[string]bool, name string) (runenv.Ops, error) {
	recordIf := func(isSet bool) (runenv.Ops, error) {
		more := maps.Clone(assumed)
		more[name] = isSet
		return r.record(more)
	}
	ifSet, setErr := recordIf(true)
	ifUnset, unsetErr := recordIf(false)
	switch {
	case unsetErr != nil: // as a rule a KeyError: the code takes the variable for granted
		return ifSet, setErr
	case setErr != nil:
		r.warn("its run environment computes with the value of %s, so that variable counts as unset", name)
		return ifUnset, nil
	case reflect.DeepEqual(ifSet, ifUnset):
		return ifSet, nil
	}
	return runenv.Ops{{Kind: runenv.IfSet, Name: name, Then: ifSet, Else: ifUnset}}, nil
}

// isGarbled finds, and warns of, an operation with a placeholder that no reference can stand for.
func (r *recording) isGarbled(op runenv.Op) bool {
	whole := strings.Join(append([]string{op.Name, op.Value}, op.Args...), " ")
	garbled := strings.Contains(strings.ToLower(whole), strings.ToLower(placeholderMark))
	if garbled {
		r.warn("its run environment computes %s from the user's variables in a way that cannot be kept, "+
			"so that change is left out", op.Name)
	}
	return garbled
}
