from spack.package import *


class TargetBuilder(BuilderWithDefaults):
    """Builds and installs by naming targets to make or ninja in build_directory."""

    package_attributes = ("build_directory", "build_targets", "install_targets")

    build_targets = []
    install_targets = ["install"]

    _tool = "make"
    _verbose = ()

    def _run_tool(self, *args):
        with working_dir(self.build_directory):
            getattr(self.pkg.module, self._tool)(*args)

    def build(self, pkg, spec, prefix):
        self._run_tool(*self._verbose, *self.build_targets)

    def install(self, pkg, spec, prefix):
        self._run_tool(*self.install_targets)


class OutOfSourceBuilder(TargetBuilder):
    """Builds in a folder beside the source."""

    package_attributes = (*TargetBuilder.package_attributes, "build_dirname")

    @property
    def build_dirname(self):
        return "spack-build-" + self.spec.dag_hash(7)

    @property
    def build_directory(self):
        return join_path(self.stage.path, self.build_dirname)
