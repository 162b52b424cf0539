"""CSV tables whose cells are found by their column's name, also after a spreadsheet has saved them again."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from crespjax.errors import SettingError
from crespjax.runs import files

Row = dict[str, Any]


def csv_text(rows: Sequence[Mapping[str, Any]], columns: Sequence[str] | None = None, header: bool = True) -> str:
    """By default with a column for every key. A row's cell is empty where it lacks one."""
    columns = columns or list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    lines = ([_as_cell(row.get(column)) for column in columns] for row in rows)
    csv.writer(text, lineterminator="\n").writerows([*[columns] * (header and bool(rows)), *lines])
    return text.getvalue()


def _as_cell(value: Any) -> Any:
    """A name stays text in a spreadsheet, even if it starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value


def append_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Puts each value under its own name. New names become further columns, which are empty in the earlier rows."""
    with path.open("a+", newline="", encoding="utf-8") as file:
        file.seek(0)
        known = [name.lstrip("\ufeff") for name in next(csv.reader([file.readline()]), [])]
        columns = list(dict.fromkeys([*known, *(key for row in rows for key in row)]))
        if not known or len(columns) == len(known):
            file.write(csv_text(rows, columns, header=not known))
            return
    _, *earlier = csv.reader(io.StringIO(files.read_text(path)))
    text = io.StringIO()
    padded = (line + [""] * (len(columns) - len(line)) for line in earlier)
    csv.writer(text, lineterminator="\n").writerows([columns, *padded])
    files.write_text(path, text.getvalue() + csv_text(rows, columns, header=False))


def read_rows(path: Path, columns: Mapping[str, Callable[[str], Any]], growing: bool = False) -> list[Row]:
    """Those columns, each through its converter. It skips only blank rows, and a `growing` file's unended one."""
    text = files.read_text(path)
    text = text[: text.rfind("\n") + 1] if growing else text
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)  # Spreadsheets choose by the locale.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        lines = [(reader.line_num, line) for line in reader if "".join(line).strip()]
    except csv.Error as error:
        raise SettingError(f"{path}, line {reader.line_num}: {error}.") from error
    if not lines:
        return []
    header = [name.strip().lower() for name in lines[0][1]]
    for name in columns:
        if header.count(name.lower()) != 1:
            raise SettingError(
                f"{path} needs one column {name!r}, and its first line has {header.count(name.lower())}. "
                "The header must come first."
            )
    places = [(name, header.index(name.lower()), convert) for name, convert in columns.items()]
    rows = []
    for number, line in lines[1:]:
        if "".join(line[len(header) :]).strip():
            raise SettingError(f"{path}, line {number}: it has more cells than the header has names.")
        row = {}
        for name, place, convert in places:
            cell = line[place].strip() if place < len(line) else ""
            try:
                row[name] = convert(cell)
            except ValueError:
                raise SettingError(f"{path}, line {number}: {name} cannot be {cell!r}.") from None
        rows.append(row)
    return rows


def whole(cell: str) -> int:
    """Also as a spreadsheet writes it: 1000.0, or 1E+03."""
    if not (number := float(cell)).is_integer():
        raise ValueError(cell)
    return int(number)


def one_of(*names: str) -> Callable[[str], str]:
    return lambda cell: names[names.index(cell.lower())]
