package spec

import "testing"

func formatted() *Node {
	arch := Arch{Platform: "linux", OS: "rhel9", Target: "zen3"}
	mpi := &Node{Name: "mpich", Version: MustVersion("4.2"), Arch: arch}
	gcc := &Node{Name: "gcc", Version: MustVersion("13.1.0"), Arch: arch}
	return &Node{
		Name: "hdf5", Version: MustVersion("1.14.3"), Arch: arch, Hash: "abcdefghijklmnopqrstuvwxyz234567",
		Variants: Variants{SingleVariant("api", "v18"), BoolVariant("mpi", true)},
		Deps: []Dep{
			{Node: gcc, Types: Build, Virtuals: []string{"c"}},
			{Node: mpi, Types: Link, Virtuals: []string{"mpi"}},
		},
	}
}

func TestFormatFillsInProjections(t *testing.T) {
	for template, want := range map[string]string{
		"{name}{@version}{/hash:4} {NAME}":             "hdf5@1.14.3/abcd hdf5",
		"{version.up_to_2}-{^mpi.name}-{^mpi.version}": "1.14-mpich-4.2",
		"{compiler.name}{%compiler}":                   "gcc%gcc@13.1.0",
		"{^mpi.compiler.name}":                         "none",
		"{architecture} {arch.os} {target.family}":     "linux-rhel9-zen3 rhel9 x86_64",
		"{variants.mpi} {variants.api.value}":          "+mpi v18",
		`{prefix.lib} {^mpi.prefix} \{x\}`:             "/hdf5/lib /mpich {x}",
		"{name":                                        "",
		"{}":                                           "",
		"{^blas.name}":                                 "",
		"{variants.none}":                              "",
		"{hash:x}":                                     "",
	} {
		got, err := formatted().Format(template, func(n *Node) string { return "/" + n.Name })
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%s gives %q, %v; want %q", template, got, err, want)
		}
	}
}

func FuzzFormat(f *testing.F) {
	f.Add(`{name}/{@version.up_to_1}-{^mpi.hash:7}\{{ arch=architecture}{variants.api.value}`)
	f.Fuzz(func(t *testing.T, template string) {
		if text, err := formatted().Format(template, nil); err != nil && text != "" {
			t.Errorf("got both %q and %v", text, err)
		}
	})
}
