class Mid(Package):
    has_code = False
    version("1.0")
    depends_on("base", type=("link", "run"))

    def install(self, spec, prefix):
        mkdirp(prefix.lib64)
        touch(prefix.lib64.plugin)
