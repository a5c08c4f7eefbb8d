class App(Package):
    has_code = False
    version("1.0")
    variant("fast", default=False, description="Be fast")
    depends_on("mid")

    def install(self, spec, prefix):
        mkdirp(prefix.bin, prefix.share)
        with open(prefix.bin.app, "w") as f:
            f.write("#!/bin/sh\n# in %s\necho app\nbase\n" % prefix)
        set_executable(prefix.bin.app)
        touch(prefix.share.NOTES)
