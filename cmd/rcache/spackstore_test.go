package main

import (
	"os"
	"strings"
	"testing"

	"rcache/internal/testenv"
)

func TestKilledInstallLeavesSpacksDatabaseTrue(t *testing.T) {
	u := newBulkUser(t)
	u.must("rcache push --prefix tree bulk@1")
	u.killEverywhere("rcache install --spack-store store bulk", func() {
		u.must(`if grep -qs '"installed":true' store/.spack-db/index.json; then
			diff -r -x .spack tree store/*/bulk-1-*; fi`)
	})
	u.must(`grep '"installed":true' store/.spack-db/index.json`)
}

func TestSpackTakesWhatIsInstalledInItsTreeAsItsOwn(t *testing.T) {
	if os.Getenv("SPACK_ROOT") == "" {
		t.Skip("SPACK_ROOT does not name a checkout of Spack 1.x")
	}
	u := bulkUser{T: t, dir: t.TempDir()}
	u.env = append(testenv.Home(t, u.dir),
		"SPACK_ROOT="+os.Getenv("SPACK_ROOT"), "SPACK_PYTHON="+os.Getenv("SPACK_PYTHON"),
		"BUILTIN="+testenv.SpackPackages(t), "FIXTURE="+testenv.Root(t)+"/testdata/spack-store",
		"SPACK_USER_CACHE_PATH="+u.dir+"/spack-cache")
	// Of the public repository it needs only the base classes. Indexing the recipes would take a minute.
	u.must(`mkdir -p scope spack_repo/builtin/packages; cp -r "$FIXTURE/repo" .
		cp -r "$BUILTIN/build_systems" "$BUILTIN/repo.yaml" spack_repo/builtin
		echo '{"bootstrap": {"sources:": []}}' > scope/bootstrap.yaml
		echo '{"mirrors:": {}}' > scope/mirrors.yaml
		echo '{"repos:": {"fixture": "'$PWD'/repo", "builtin": "'$PWD'/spack_repo/builtin"}}' > scope/repos.yaml
		echo '{"config": {"install_tree": {"root": "'$PWD'/store", "padded_length": 200,' \
			'"projections": {"all": "{name}/{hash:7}"}}}}' > scope/config.yaml
		rcache push --spack-store "$FIXTURE/v8"
		rcache install -C scope --spack-store store greeter target=x86_64`)
	spack := func(command string) string { return u.must(`"$SPACK_ROOT/bin/spack" -C scope ` + command) }
	for command, want := range map[string]string{
		"find --explicit --format {name}": "greeter\n",
		"verify manifest greeter":         "",
		"verify manifest speaker":         "",
	} {
		if got := spack(command); got != want {
			t.Errorf("spack %s: got %q; want %q", command, got, want)
		}
	}
	if got := spack("load --sh greeter"); !strings.Contains(got, "/greeter/ck6sdzr/bin:") {
		t.Errorf("spack load: %s", got)
	}
	spack("uninstall -y greeter")
	spack("gc -y")
	if left := u.must("find store -name spec.json"); left != "" {
		t.Errorf("left behind: %s", left)
	}
}
