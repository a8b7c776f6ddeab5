"""Runs xslope and pyslope on a section in hotloop's form."""

import numpy as np


def xslope_model(section):
    from shapely.geometry import LineString, Polygon

    ground = np.array(section["ground"], float)
    base = section["base_elevation"]
    outline = [(ground[-1, 0], base), (ground[0, 0], base)]
    rest = domain = Polygon([*ground, *outline])
    polygons = []
    for index, below in enumerate([*section["layers"][1:], None]):
        under = Polygon([*below["top"], *outline]) if below else Polygon()
        zone, rest = rest.difference(under), rest.intersection(under)
        polygons += [
            {"polygon": part, "mat_id": index} for part in getattr(zone, "geoms", [zone]) if part.area > 1e-9
        ]
    water = section.get("piezometric_line", [])
    materials = [
        {
            "name": f"soil {index}",
            "option": "mc",
            "d": 0,
            "psi": 0,
            "gamma": layer["unit_weight"],
            "c": layer["cohesion"],
            "phi": layer["friction_angle_deg"],
            "u": "piezo" if water else "none",
        }
        for index, layer in enumerate(section["layers"])
    ]
    loads = [
        [
            {"X": x, "Y": np.interp(x, *ground.T), "Normal": load["pressure"]}
            for x in (load["x_from"], load["x_to"])
        ]
        for load in section.get("strip_loads", [])
    ]
    return {
        "materials": materials,
        "polygons": polygons,
        "domain_polygon": domain,
        "ground_surface": LineString(ground),
        "piezo_line": [tuple(point) for point in water],
        "gamma_water": section.get("water_unit_weight", 9.81),
        "water_loads": "auto",
        "tcrack_depth": 0,
        "tcrack_water": 0,
        "k_seismic": section.get("seismic_kh", 0),
        "dloads": loads,
        "max_depth": base,
    }


def xslope_factor(model, surface, method):
    """`surface` is a circle (xc, yc, radius) or a list of points."""
    from xslope import solve
    from xslope.slice import generate_slices

    if np.ndim(surface) == 1:
        xc, yc, radius = surface
        given = {"circle": {"Xo": xc, "Yo": yc, "R": radius, "Depth": yc - radius}}
    else:
        given = {"non_circ": [{"X": x, "Y": y, "Movement": "Fixed"} for x, y in surface]}
    ok, sliced = generate_slices(model, **given, num_slices=150, debug=False, check_inputs=False)
    assert ok, sliced
    names = {"ordinary": "oms", "janbu_corrected": "janbu", "morgenstern_price": "mprice"}
    ok, result = getattr(solve, names.get(method, method))(sliced[0])
    assert ok, result
    return result["FS"]


def pyslope_pair(height, length, soils, pressure=0):
    """A pyslope model, and the same as a section. `soils` are (unit weight, friction, cohesion, depth)."""
    from pyslope import Material, Slope, Udl

    model = Slope(height=height, angle=None, length=length)
    model.set_materials(*(Material(*soil) for soil in soils))
    if pressure:
        model.set_udls(Udl(magnitude=pressure, offset=1, length=4))
    (crest_x, top), (toe_x, bottom) = model.get_top_coordinates(), model.get_bottom_coordinates()
    width = crest_x + toe_x
    levels = [top, *(top - soil[3] for soil in soils[:-1])]
    return model, {
        "ground": [[0, top], [crest_x, top], [toe_x, bottom], [width, bottom]],
        "base_elevation": 0,
        "layers": [
            {
                "unit_weight": weight,
                "friction_angle_deg": phi,
                "cohesion": c,
                "top": [[0, level], [width, level]],
            }
            for (weight, phi, c, _), level in zip(soils, levels, strict=True)
        ],
        "strip_loads": [{"x_from": crest_x - 5, "x_to": crest_x - 1, "pressure": pressure}],
    }
