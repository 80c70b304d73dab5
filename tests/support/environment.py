"""The environment variables that the platform's settings classes read."""

import importlib
from pathlib import Path


def list_environment_variables():
    import proactiveval
    from proactiveval.settings import EnvironmentSettings

    root = Path(proactiveval.__file__).parent
    for source in root.rglob("*.py"):
        if b"(EnvironmentSettings):" in source.read_bytes():
            importlib.import_module(".".join(source.relative_to(root.parent).with_suffix("").parts))
    return {
        f"{settings_class.model_config['env_prefix']}{name}".upper()
        for settings_class in EnvironmentSettings.__subclasses__()
        for name in settings_class.model_fields
    }
