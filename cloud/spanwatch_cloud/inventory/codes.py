"""The National Bridge Inventory's codes, from FHWA's Recording and Coding Guide (1995)."""

from spanwatch_cloud.inventory.entries import Material

# Item 1: FIPS codes.
# fmt: off
STATES = {
    1: "AL", 2: "AK", 4: "AZ", 5: "AR", 6: "CA", 8: "CO", 9: "CT", 10: "DE", 11: "DC", 12: "FL", 13: "GA", 15: "HI",
    16: "ID", 17: "IL", 18: "IN", 19: "IA", 20: "KS", 21: "KY", 22: "LA", 23: "ME", 24: "MD", 25: "MA", 26: "MI",
    27: "MN", 28: "MS", 29: "MO", 30: "MT", 31: "NE", 32: "NV", 33: "NH", 34: "NJ", 35: "NM", 36: "NY", 37: "NC",
    38: "ND", 39: "OH", 40: "OK", 41: "OR", 42: "PA", 44: "RI", 45: "SC", 46: "SD", 47: "TN", 48: "TX", 49: "UT",
    50: "VT", 51: "VA", 53: "WA", 54: "WV", 55: "WI", 56: "WY", 60: "AS", 66: "GU", 69: "MP", 72: "PR", 78: "VI",
}
STATE_NAMES = {
    "AL": "Alabama", "AK": "Alaska", "AZ": "Arizona", "AR": "Arkansas", "CA": "California", "CO": "Colorado",
    "CT": "Connecticut", "DE": "Delaware", "DC": "District of Columbia", "FL": "Florida", "GA": "Georgia",
    "HI": "Hawaii", "ID": "Idaho", "IL": "Illinois", "IN": "Indiana", "IA": "Iowa", "KS": "Kansas", "KY": "Kentucky",
    "LA": "Louisiana", "ME": "Maine", "MD": "Maryland", "MA": "Massachusetts", "MI": "Michigan", "MN": "Minnesota",
    "MS": "Mississippi", "MO": "Missouri", "MT": "Montana", "NE": "Nebraska", "NV": "Nevada", "NH": "New Hampshire",
    "NJ": "New Jersey", "NM": "New Mexico", "NY": "New York", "NC": "North Carolina", "ND": "North Dakota",
    "OH": "Ohio", "OK": "Oklahoma", "OR": "Oregon", "PA": "Pennsylvania", "RI": "Rhode Island",
    "SC": "South Carolina", "SD": "South Dakota", "TN": "Tennessee", "TX": "Texas", "UT": "Utah", "VT": "Vermont",
    "VA": "Virginia", "WA": "Washington", "WV": "West Virginia", "WI": "Wisconsin", "WY": "Wyoming",
    "AS": "American Samoa", "GU": "Guam", "MP": "Northern Mariana Islands", "PR": "Puerto Rico",
    "VI": "Virgin Islands",
}

# Item 22.
OWNERS = {
    1: "State highway agency", 2: "County highway agency", 3: "Town or township highway agency",
    4: "City or municipal highway agency", 11: "State park, forest or reservation agency",
    12: "Local park, forest or reservation agency", 21: "Other state agency", 25: "Other local agency",
    26: "Private", 27: "Railroad", 31: "State toll authority", 32: "Local toll authority",
    60: "Other federal agency", 61: "Tribal government", 62: "Bureau of Indian Affairs",
    63: "Fish and Wildlife Service", 64: "Forest Service", 66: "National Park Service",
    67: "Tennessee Valley Authority", 68: "Bureau of Land Management", 69: "Bureau of Reclamation",
    70: "Corps of Engineers (civil)", 71: "Corps of Engineers (military)", 72: "Air Force", 73: "Navy or Marines",
    74: "Army", 75: "NASA", 76: "Metropolitan Washington Airports Service", 80: "Unknown",
}

# Item 43A.
KINDS = {
    0: "Other material", 1: "Concrete", 2: "Continuous concrete", 3: "Steel", 4: "Continuous steel",
    5: "Prestressed concrete", 6: "Continuous prestressed concrete", 7: "Timber", 8: "Masonry",
    9: "Aluminium or iron",
}
MATERIALS: dict[int | None, Material] = {1: "reinforced", 2: "reinforced", 5: "prestressed", 6: "prestressed"}

# Item 43B.
DESIGNS = {
    0: "other design", 1: "slab", 2: "multi-beam or girder", 3: "girder and floorbeam", 4: "tee beam",
    5: "multiple box beams", 6: "single or spread box beams", 7: "frame", 8: "orthotropic", 9: "deck truss",
    10: "through truss", 11: "deck arch", 12: "through arch", 13: "suspension", 14: "stayed girder", 15: "lift",
    16: "bascule", 17: "swing", 18: "tunnel", 19: "culvert", 20: "mixed types", 21: "segmental box girder",
    22: "channel beam",
}

# Items 58 to 62. The SNBI keeps the scale.
RATINGS = {
    0: "failed", 1: "imminent failure", 2: "critical", 3: "serious", 4: "poor", 5: "fair", 6: "satisfactory",
    7: "good", 8: "very good", 9: "excellent",
}
# fmt: on
