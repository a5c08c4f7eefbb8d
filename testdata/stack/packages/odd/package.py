class Odd(Package):
    """Its values hold all that shells, Tcl and Lua give a meaning."""

    has_code = False
    version("1.0")

    def install(self, spec, prefix):
        mkdirp(prefix.bin)
        with open(prefix.join("vars.sh"), "w") as f:
            f.write('export SOURCED="$1"\nexport SOURCED_PATH="/sourced${SOURCED_PATH:+:$SOURCED_PATH}"\n')

    def setup_run_environment(self, env):
        env.set("ODD", "it's  \"$HOME\" `id` $(id) [exit] ]] {a,b} } \\n \\' * ~ !! ; # é \\")
        env.set("ODD_HOME", self.prefix)
        env.append_flags("ODD_FLAGS", "-O2")
        env.extend(EnvironmentModifications.from_sourcing_file(self.prefix.join("vars.sh"), "an argument"))
