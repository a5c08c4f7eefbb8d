import os

from spack.package import *

from ._targets import TargetBuilder


class AutotoolsPackage(PackageBase):
    """A package with a configure script, or the files to generate one."""

    build_system("autotools")
    build_system_class = "AutotoolsPackage"
    default_buildsystem = "autotools"

    depends_on("gmake", type="build", when="build_system=autotools")

    configure_flag_args = ()

    def flags_to_build_system_args(self, flags):
        variables = {"ldlibs": ["LIBS"], "fflags": ["FFLAGS", "FCFLAGS"]}
        self.configure_flag_args = [
            f"{variable}={' '.join(words)}"
            for kind, words in flags.items()
            if words
            for variable in variables.get(kind, [kind.upper()])
        ]

    def with_or_without(self, *args, **kwargs):
        return create_builder(self).with_or_without(*args, **kwargs)

    def enable_or_disable(self, *args, **kwargs):
        return create_builder(self).enable_or_disable(*args, **kwargs)


@register_builder("autotools")
class AutotoolsBuilder(TargetBuilder):
    phases = ("autoreconf", "configure", "build", "install")
    package_methods = (*TargetBuilder.package_methods, "configure_args")
    package_attributes = (
        *TargetBuilder.package_attributes,
        "autoreconf_extra_args",
        "autoreconf_search_path_args",
        "configure_abs_path",
        "configure_directory",
        "force_autoreconf",
        "install_libtool_archives",
    )

    autoreconf_extra_args = []
    force_autoreconf = False
    install_libtool_archives = False

    _verbose = ("V=1",)

    @property
    def configure_directory(self):
        return self.stage.source_path

    @property
    def configure_abs_path(self):
        return join_path(self.stage.source_path, self.configure_directory, "configure")

    @property
    def build_directory(self):
        return os.path.dirname(self.configure_abs_path)

    @property
    def autoreconf_search_path_args(self):
        """Where build dependencies keep their m4 macros; aclocal knows its own."""
        tools = sorted(self.spec.dependencies(deptype="build"), key=lambda dep: dep.external)
        folders = [dep.prefix.share.aclocal for dep in tools if dep.name != "automake"]
        return [arg for f in dedupe(folders) if os.path.isdir(f) for arg in ("-I", f)]

    @run_before("autoreconf")
    def _discard_configure(self):
        if self.force_autoreconf:
            force_remove(self.configure_abs_path)

    def autoreconf(self, pkg, spec, prefix):
        if not os.path.exists(self.configure_abs_path):
            with working_dir(self.configure_directory):
                pkg.module.autoreconf(
                    "-ivf", *self.autoreconf_search_path_args, *self.autoreconf_extra_args
                )

    @run_after("autoreconf")
    def _locate_configure(self):
        if not os.path.exists(self.configure_abs_path):
            raise InstallError(f"{self.configure_abs_path} is missing; set configure_directory")
        # Some configure scripts refuse to run as root, which is what containers offer.
        os.environ["FORCE_UNSAFE_CONFIGURE"] = "1"
        modules = ModuleChangePropagator(self.pkg)
        modules.configure = Executable(self.configure_abs_path)
        modules.propagate_changes_to_mro()

    def configure_args(self):
        return []

    def configure(self, pkg, spec, prefix):
        args = [*pkg.configure_flag_args, f"--prefix={prefix}", *self.configure_args()]
        with working_dir(self.build_directory, create=True):
            pkg.module.configure(*args)

    @run_after("install")
    def _drop_libtool_archives(self):
        """They make dependents link to every indirect dependency."""
        if not self.install_libtool_archives:
            force_remove(*find(self.prefix, "*.la"))

    def with_or_without(self, name, activation_value=None, variant=None):
        return self._switches("with", "without", name, activation_value, variant or name)

    def enable_or_disable(self, name, activation_value=None, variant=None):
        return self._switches("enable", "disable", name, activation_value, variant or name)

    def _features(self, name, variant):
        """Maps each feature that a variant controls to whether it is on."""
        if variant not in self.spec.variants:
            if self.pkg.has_variant(variant):
                return {}
            raise KeyError(f"{self.pkg.name} has no variant {variant}")
        chosen = self.spec.variants[variant].value
        if isinstance(chosen, bool):
            return {name: chosen}
        allowed = self.pkg.get_variant(variant).values
        features = getattr(allowed, "feature_values", None) or allowed
        return {f: self.spec.satisfies(f"{variant}={f}") for f in features}

    def _switches(self, on, off, name, activation_value, variant):
        def switch(feature, active):
            for owner in (self, self.pkg):
                custom = getattr(owner, f"{on}_or_{off}_{feature}", None)
                if custom:
                    return custom(active)
            if not active:
                return f"--{off}-{feature}"
            if activation_value == "prefix":
                return f"--{on}-{feature}={self.spec[feature].prefix}"
            value = activation_value and activation_value(feature)
            return f"--{on}-{feature}={value}" if value else f"--{on}-{feature}"

        return [switch(*feature) for feature in self._features(name, variant).items()]
