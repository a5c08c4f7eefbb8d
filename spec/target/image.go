package target

// ImageArchitecture returns the name that container images have for a target's family.
func ImageArchitecture(name string) string {
	t, _ := Lookup(name)
	switch family := t.Family().Name; family {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	default:
		return family
	}
}
