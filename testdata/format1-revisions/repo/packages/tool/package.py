import os

class Tool(Package):
    has_code = False
    version("1.0")
    depends_on("lib")

    def install(self, spec, prefix):
        lib = spec["lib"].prefix
        with open(prefix.run, "w") as f:
            f.write(f". ${{0%/*}}/../{os.path.basename(lib)}/functions\n{open(lib.symbol).read()}\n")
