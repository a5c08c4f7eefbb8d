class Base(Package):
    has_code = False
    version("2.0")
    version("1.0")

    def install(self, spec, prefix):
        mkdirp(prefix.bin, prefix.lib, prefix.share.man)
        with open(prefix.bin.base, "w") as f:
            f.write("#!/bin/sh\necho base %s\n" % spec.version)
        set_executable(prefix.bin.base)
        with open(prefix.lib.join("base.bin"), "wb") as f:
            f.write(b"\0" + str(prefix.lib).encode() + b"\0tail")
        touch(prefix.share.NOTES)
        symlink("lib", prefix.lib64)
        symlink(prefix.bin.base, prefix.bin.alias)

    def setup_run_environment(self, env):
        env.set("BASE_HOME", self.prefix)

    def setup_dependent_run_environment(self, env, dependent_spec):
        env.prepend_path("BASE_PLUGINS", dependent_spec.prefix.lib64)
