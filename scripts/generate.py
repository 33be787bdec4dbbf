import json
from pathlib import Path

from scripts import schemas

ROOT = Path(__file__).parents[1]


def files() -> dict[Path, str]:
    as_json = {f"docs/schemas/{name}.json": schema for name, schema in schemas.all_schemas().items()}
    return {ROOT / path: json.dumps(value, indent=2) + "\n" for path, value in as_json.items()}


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
