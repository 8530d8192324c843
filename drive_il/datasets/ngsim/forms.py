"""Tell NGSIM's tables from others, and find their columns."""

from drive_il.datasets.tables import Table
from drive_il.errors import UserError

# Our name for each column that is read, and those that it goes by.
NAMES = {
    "vehicle": ("Vehicle_ID", "Veh_ID"),
    "frame": ("Frame_ID",),
    "total": ("Total_Frames",),
    "time": ("Global_Time", "Global_Time_ms"),
    "across": ("Local_X", "Local_X_ft", "Local_X_m"),
    "along": ("Local_Y", "Local_Y_ft", "Local_Y_m"),
    "length": ("v_Length", "Vehicle_Length", "v_Len"),
    "width": ("v_Width", "Vehicle_Width"),
    "kind": ("v_Class", "Vehicle_Class", "Vehicle_Class_ID"),
    "speed": ("v_Vel", "Vehicle_Velocity", "Mean_Speed"),
    "lane": ("Lane_ID", "Lane_Identification"),
    "junction": ("Int_ID", "Intersection"),
    "direction": ("Direction",),
    "site": ("Location",),
}
KNOWN = [name for names in NAMES.values() for name in names]
TELLING = ("time", "across", "along", "total")  # other data sets have vehicles, frames and lanes too

_FREEWAY = {
    "vehicle": 0, "frame": 1, "total": 2, "time": 3, "across": 4, "along": 5, "length": 8, "width": 9,
    "kind": 10, "speed": 11, "lane": 13,
}  # fmt: skip
_ARTERIAL = {**_FREEWAY, "junction": 16, "direction": 18}
_RECONSTRUCTED = {"vehicle": 0, "frame": 1, "lane": 2, "along": 3, "speed": 4, "length": 6, "kind": 7}
WITHOUT_HEADER = {  # by the number of columns
    8: _RECONSTRUCTED,
    10: _RECONSTRUCTED,
    18: _FREEWAY,
    24: _ARTERIAL,
    25: {**_ARTERIAL, "site": 24},
}


def is_ngsim(table: Table) -> bool:
    """Loosely where there is a header, so that a cut that lacks a column is told so."""
    if table.layout.names:
        found = {name for name, names in NAMES.items() if table.has(*names)}
        return (
            len(found) >= 2
            and bool(found.intersection(TELLING))
            and bool(found & {"vehicle", "frame", "lane"})
        )
    row = table.layout.first_row
    columns = WITHOUT_HEADER.get(len(row))
    return (
        columns is not None
        and all(_is_whole(row[columns[name]], 10**9) for name in ("vehicle", "frame", "lane"))
        and _is_whole(row[columns["kind"]], 3)
    )


def _is_whole(cell: str, highest: int) -> bool:
    try:
        value = float(cell.replace(",", ""))
    except ValueError:
        return False
    return value.is_integer() and 0 <= value <= highest


def columns_of(table: Table) -> dict[str, int]:
    layout = table.layout
    if not layout.names:
        if len(layout.first_row) not in WITHOUT_HEADER:
            raise UserError(
                f"{table}, line {layout.skipped + 1} has {len(layout.first_row)} fields. Without a header, "
                f"an NGSIM table has one of {', '.join(map(str, WITHOUT_HEADER))}."
            )
        return dict(WITHOUT_HEADER[len(layout.first_row)])
    columns = {name: at for name, names in NAMES.items() if (at := table.column(*names)) is not None}
    for choices in (["vehicle"], ["frame", "time"], ["along"]):
        if columns.keys().isdisjoint(choices):
            wanted = " or ".join(NAMES[name][0] for name in choices)
            raise UserError(f"{table}: the header has no column {wanted}, which NGSIM tracks need.")
    return columns


def is_reconstructed(table: Table) -> bool:
    if table.layout.names:
        return table.has("Mean_Speed")
    return WITHOUT_HEADER.get(len(table.layout.first_row)) is _RECONSTRUCTED


def format_name(table: Table) -> str:
    if is_reconstructed(table):
        return "reconstructed"
    if not table.layout.names:
        return "text"
    return "portal_csv" if table.has("Location") and table.has("O_Zone") else "csv"
