"""The layout, for setuptools; the rest is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages("lib", include=["whyrec*"]), "whyrec.presets"],
    package_dir={"whyrec": "lib/whyrec", "whyrec.presets": "conf"},
    package_data={
        "whyrec": ["py.typed"],
        "whyrec.stages.key_points": ["models/*"],
        "whyrec.nlp": ["models/*"],
        "whyrec.report": ["page/*"],
        "whyrec.serving.web": ["templates/*"],
        "whyrec.presets": ["*.toml"],
    },
)
