"""What lets a record display itself in a notebook."""

import drive_il


class ShownInline:
    def _repr_html_(self) -> str:
        # Through the package's lazy names, since the code that draws lies above the records.
        return drive_il.show(self).html
