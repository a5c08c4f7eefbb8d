from spack.builder import execute_build_time_tests
from spack.package import *


class TargetBuilder(BuilderWithDefaults):
    """Builds and installs by naming targets to make or ninja in build_directory."""

    package_methods = ("check", "installcheck")
    package_attributes = (
        "build_directory",
        "build_targets",
        "install_targets",
        "build_time_test_callbacks",
        "install_time_test_callbacks",
    )

    build_targets = []
    install_targets = ["install"]
    build_time_test_callbacks = ["check"]
    install_time_test_callbacks = ["installcheck"]

    _tool = "make"
    _verbose = ()

    def _run_tool(self, *args):
        with working_dir(self.build_directory):
            getattr(self.pkg.module, self._tool)(*args)

    def build(self, pkg, spec, prefix):
        self._run_tool(*self._verbose, *self.build_targets)

    def install(self, pkg, spec, prefix):
        self._run_tool(*self.install_targets)

    def _try_targets(self, *targets):
        with working_dir(self.build_directory):
            for target in targets:
                getattr(self.pkg, f"_if_{self._tool}_target_execute")(target)

    def check(self):
        self._try_targets("test", "check")

    def installcheck(self):
        self._try_targets("installcheck")

    run_after("build")(execute_build_time_tests)
    run_after("install")(execute_install_time_tests)


class OutOfSourceBuilder(TargetBuilder):
    """Builds in a folder beside the source."""

    package_attributes = (*TargetBuilder.package_attributes, "build_dirname")

    @property
    def build_dirname(self):
        return "spack-build-" + self.spec.dag_hash(7)

    @property
    def build_directory(self):
        return join_path(self.stage.path, self.build_dirname)
