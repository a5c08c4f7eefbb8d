package wrapper

// Language returns "c", "cxx" or "fortran" for the name of a link that stands for a compiler, and otherwise "".
func Language(name string) string { return toolNamed(name).variables().language }
