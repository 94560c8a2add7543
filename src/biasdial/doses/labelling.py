"""To go once nothing imports it."""

from biasdial.store.files import Json

Manifest = Json
