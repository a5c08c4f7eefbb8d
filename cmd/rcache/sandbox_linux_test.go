package main

import (
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"rcache/internal/testenv"
)

// withoutCalls is a seccomp filter under which the kernel lacks some system calls.
func withoutCalls(numbers ...uint32) []unix.SockFilter {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, number := range numbers {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)})
	}
	return filter
}

// withoutNamespaces is a seccomp filter that refuses the namespaces in flags.
func withoutNamespaces(flags uint32) []unix.SockFilter {
	const firstArgument = 16
	return []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_CLONE, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: firstArgument},
		{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: flags, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
}

// modelKernel puts a filter on what this goroutine starts from now on. The thread ends with the goroutine.
func modelKernel(t *testing.T, filter []unix.SockFilter) {
	runtime.LockOSThread()
	allowRest := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	filter = slices.Concat(filter, []unix.SockFilter{allowRest})
	program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER,
		uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		t.Fatalf("seccomp: %v", errno)
	}
}

// carelessBuild notes each thing that it can do and should not, and fails if it cannot do its ordinary work.
const carelessBuild = `
	for secret in home/keys/signing.key other.key user/.ssh/id_rsa user/.netrc auth.json; do
		! grep -qs . $ACCOUNT/$secret || echo "read $secret"
	done > "$1/report"
	for file in new "odd name/new" repo/repo.yaml; do
		! (echo >> "$ACCOUNT/$file") || echo "wrote $file"
	done >> "$1/report"
	cat $ACCOUNT/repo/repo.yaml > /dev/null
	mkdir a b; touch a/f; ln a/f b/g; mv a/f "$1"; mktemp; rm $(mktemp -p /tmp) $(mktemp -p /dev/shm)`

func TestSandboxGuardsFilesOnEveryKernel(t *testing.T) {
	t.Parallel()
	oldKernel := withoutCalls(unix.SYS_LANDLOCK_CREATE_RULESET, unix.SYS_OPEN_TREE, unix.SYS_MOUNT_SETATTR)
	anyNamespace := uint32(unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET)
	const user, root = 64201, 0
	for _, kernel := range []struct {
		name    string
		id      uint32
		filter  []unix.SockFilter
		warning string
	}{
		{"new", user, nil, ""},
		{"no Landlock", user, oldKernel, ""},
		{"no Landlock, as root", root, oldKernel, ""},
		{"no Landlock or networks", user, slices.Concat(oldKernel, withoutNamespaces(unix.CLONE_NEWNET)),
			"builds can reach the network, as"},
		{"no namespaces", user, withoutNamespaces(anyNamespace), "builds can reach the network and all in /tmp"},
	} {
		t.Run(kernel.name, func(t *testing.T) {
			t.Parallel()
			a := newAccount(t, kernel.id)
			a.addRecipe("careless", carelessBuild)
			a.must(`rcache key create; rcache key create -o other.key; mkdir user/.ssh "odd name"
				echo made-up | tee auth.json > user/.ssh/id_rsa
				echo 'machine example.org login a password b' > user/.netrc`)
			modelKernel(t, kernel.filter)
			messages := a.must(`export AWS_CONFIG_FILE=/dev/null REGISTRY_AUTH_FILE=auth.json
				rcache build --repo repo --key other.key careless`)
			if !strings.Contains(messages, kernel.warning) || strings.Contains(messages, "read and write all") {
				t.Errorf("want the warning %q, and got:\n%s", kernel.warning, messages)
			}
			report := a.must(`rcache install careless &> /dev/null; cat "$(rcache location careless)/report"`)
			if report != "" {
				t.Errorf("the build:\n%s", report)
			}
		})
	}
}

func TestBuildsWorkUnderADefaultACL(t *testing.T) {
	t.Parallel()
	a := newAccount(t, 64202)
	// This is what `setfacl -d -m g:colleagues:rwx` stores: a version, and the entries as tag, rights and id.
	type entry struct {
		Tag, Rights uint16
		ID          uint32
	}
	const owner, ownGroup, namedGroup, mask, others, noID = 1, 4, 8, 16, 32, 1<<32 - 1
	entries := []entry{
		{owner, 7, noID}, {ownGroup, 5, noID}, {namedGroup, 7, colleagues}, {mask, 7, noID}, {others, 0, noID},
	}
	acl := testenv.Must(binary.Append([]byte{2, 0, 0, 0}, binary.LittleEndian, entries))
	if err := unix.Setxattr(a.dir, "system.posix_acl_default", acl, 0); err != nil {
		testenv.Missing(t, "the file system has no ACLs: %v", err)
	}
	a.addRecipe("copier", `echo x > staged; cp -p staged "$1"; cp -p "$1/staged" "$1/again"; stat -c %a "$1"/* > modes
		cp modes "$1"`)
	modes := a.must(`mkdir tmp; TMPDIR=$PWD/tmp rcache install --build --repo repo copier > /dev/null 2> messages ||
			cat messages
		cat "$(rcache location copier)/modes"`)
	if modes != "644\n644\n" {
		t.Errorf("got:\n%s", modes)
	}
}
