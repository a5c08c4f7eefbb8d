"""Packages whose recipe writes the one phase, install, by hand."""

from spack.package import GenericBuilder, Package

__all__ = ["GenericBuilder", "Package"]
