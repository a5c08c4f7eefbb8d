package host

// LoaderFolders lists the folders that the dynamic loader searches last, whatever the environment.
func LoaderFolders() []string {
	return append(loaderConfig("/etc/ld.so.conf", 0), "/lib64", "/usr/lib64", "/lib", "/usr/lib")
}
