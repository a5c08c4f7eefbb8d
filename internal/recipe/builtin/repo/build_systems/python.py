from spack.package import *

from ._outline import OutlineBuilder, derived


class PythonExtension(PackageBase):
    """A mixin for packages that install Python modules by another build system."""


class PythonPackage(PythonExtension):
    """A Python distribution, perhaps from PyPI."""

    build_system("python_pip")
    build_system_class = "PythonPackage"
    default_buildsystem = "python_pip"

    with when("build_system=python_pip"):
        extends("python")
        depends_on("py-pip", type="build")
        depends_on("py-wheel", type="build")

    pypi = None
    homepage = derived("pypi", "https://pypi.org/project/{project}/")
    list_url = derived("pypi", "https://pypi.org/simple/{project}/")
    url = derived("pypi", "https://files.pythonhosted.org/packages/source/{project[0]}/{0}")


@register_builder("python_pip")
class PythonPipBuilder(OutlineBuilder):
    pass
