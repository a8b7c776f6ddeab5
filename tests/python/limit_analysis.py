"""The factor of safety of a slope by finite-element limit analysis, which assumes no slices and no surface.

Velocities are quadratic on triangles, and the flow rule of Mohr and Coulomb holds at their corners. So the
result is an upper bound (Makrodimopoulos and Martin, 2007), which refinement brings to within about 2%.
The slope must face left. The sides and the base of the section are fixed.
"""

import itertools

import clarabel
import numpy as np
import scipy.sparse as sp
import triangle


def height(line, x):
    return np.interp(x, *np.transpose(line))


def first_mesh(section):
    ground, base = section["ground"], section["base_elevation"]
    lines = [ground, [[ground[0][0], base], [ground[-1][0], base]]]
    tops = [layer["top"] for layer in section["layers"][1:]]
    # A seam that is one element thick cannot be squeezed, and refinement would never find that failure.
    lines += tops + [
        [[x, (y + height(floor, x)) / 2] for x, y in roof] for roof, floor in itertools.pairwise(tops)
    ]
    lines += [section.get("piezometric_line", ground)]
    edges = [load[end] for load in section.get("strip_loads", []) for end in ("x_from", "x_to")]
    xs = np.unique([*edges, *(x for line in lines for x, _ in line)])
    crossings = []
    for a, b in itertools.combinations(lines, 2):
        gap = height(a, xs) - height(b, xs)
        at = np.flatnonzero(gap[:-1] * gap[1:] < -1e-14)
        crossings.extend(xs[at] + np.diff(xs)[at] * gap[at] / (gap[at] - gap[at + 1]))
    xs = np.unique(np.round([*xs, *crossings], 7))
    ys = np.round([np.clip(height(line, xs), base, height(ground, xs)) for line in lines], 5)
    chains = [np.column_stack([xs, y]) for y in ys]
    chains += [np.array([(xs[side], y) for y in np.unique(ys[:, side])]) for side in (0, -1)]
    ends = np.concatenate([np.stack([chain[:-1], chain[1:]], axis=1) for chain in chains])
    vertices, segments = np.unique(ends.reshape(-1, 2), axis=0, return_inverse=True)
    outline = {"vertices": vertices, "segments": np.unique(segments.reshape(-1, 2), axis=0)}
    return triangle.triangulate(outline, f"pq12S5000a{np.trapezoid(ys[0] - base, xs) / 350:f}")


class Elements:
    """Triangles of six nodes: the corners, then the middle of the side that faces each."""

    def __init__(self, mesh):
        vertices, corners = mesh["vertices"], mesh["triangles"]
        sides = np.sort(corners[:, [[1, 2], [2, 0], [0, 1]]]).reshape(-1, 2)
        sides, side_of, uses = np.unique(sides, axis=0, return_inverse=True, return_counts=True)
        self.points = np.vstack([vertices, vertices[sides].mean(axis=1)])
        self.nodes = np.hstack([corners, len(vertices) + side_of.reshape(-1, 3)])
        self.rim = np.column_stack([sides, len(vertices) + np.arange(len(sides))])[uses == 1]
        x, y = vertices[corners, 0], vertices[corners, 1]
        by_x, by_y = np.roll(y, -1, 1) - np.roll(y, -2, 1), np.roll(x, -2, 1) - np.roll(x, -1, 1)
        self.centre = x.mean(axis=1), y.mean(axis=1)
        self.area = (x * by_x).sum(axis=1) / 2
        self.size = np.sqrt(self.area)
        self.d_dx, self.d_dy = self._derivative(by_x), self._derivative(by_y)

    def _derivative(self, rates):
        """At each corner of each element, and times the element's size, which keeps the rows in scale."""
        shapes = np.zeros((3, 6, 3))
        for corner, i in itertools.product(range(3), repeat=2):
            share, j, k = np.eye(3)[corner], (i + 1) % 3, (i + 2) % 3
            shapes[corner, [i, 3 + i, 3 + i], [i, j, k]] = 4 * share[i] - 1, 4 * share[k], 4 * share[j]
        values = np.einsum("cni,ei->ecn", shapes, rates / (2 * self.size[:, None]))
        rows, columns = np.broadcast_arrays(np.arange(rates.size).reshape(-1, 3, 1), self.nodes[:, None])
        return sp.csr_array((values[values != 0], (rows[values != 0], columns[values != 0])))

    def forces(self, per_area):
        return np.bincount(self.nodes[:, 3:].ravel(), np.repeat(per_area * self.area / 3, 3))


def loads(section, elements, unit_weight):
    """Seepage enters as a body force, so that stresses are effective ones."""
    x, y = elements.centre
    water = section.get("piezometric_line", section["ground"])
    lift = section.get("water_unit_weight", 0) * (y < height(water, x))
    seepage = lift * (height(water, x + 1e-6) - height(water, x)) / 1e-6
    across = elements.forces(-seepage - section.get("seismic_kh", 0) * unit_weight)
    up = elements.forces(lift - unit_weight)
    for load, side in itertools.product(section.get("strip_loads", []), elements.rim):
        (left, _), (right, _), (x, y) = elements.points[side]
        if load["x_from"] < x < load["x_to"] and abs(y - height(section["ground"], x)) < 1e-3:
            up[side] -= load["pressure"] * abs(right - left) * np.array([1, 1, 4]) / 6
    return across, up


def collapse(section, elements, factor):
    """With its strength divided by `factor`: Newton's step in log F, and the shear in each element.

    Of all flows with a given total shear, it finds that whose dissipation least exceeds the work of the
    loads. The excess is 0 at the factor of safety.
    """
    x, y = elements.centre
    layer = sum((y < height(layer["top"], x) for layer in section["layers"][1:]), np.zeros(len(x), int))
    unit_weight, cohesion, friction = (
        np.array([soil[name] for soil in section["layers"]], float)[layer]
        for name in ("unit_weight", "cohesion", "friction_angle_deg")
    )
    friction = np.arctan(np.tan(np.radians(friction)) / factor)
    x, y = elements.points.T
    free = (y > section["base_elevation"] + 1e-4) & (x > x.min()) & (x < x.max())
    d_dx, d_dy = elements.d_dx[:, free], elements.d_dy[:, free]
    corners, unit = d_dx.shape[0], unit_weight @ elements.area / 100

    # The unknowns are both velocities of each node, and a bound on the shear at each corner.
    across, up = loads(section, elements, unit_weight)
    dissipation = np.repeat(cohesion / factor * np.cos(friction) * elements.size / 3, 3)
    cost = np.concatenate([-across[free], -up[free], dissipation]) / unit
    dilation = sp.diags_array(np.repeat(np.sin(friction), 3))
    total_shear = sp.csr_array([np.repeat(elements.size, 3) / 30])
    equations = sp.block_array([[d_dx, d_dy, -dilation], [None, None, total_shear]])
    cones = sp.block_array([[None, None, sp.eye_array(corners)], [d_dx, -d_dy, None], [d_dy, d_dx, None]])
    cones = cones.tocsr()[np.arange(3 * corners).reshape(3, -1).T.ravel()]
    settings = clarabel.DefaultSettings()
    settings.verbose = settings.iterative_refinement_enable = False
    settings.tol_gap_abs = settings.tol_gap_rel = 1e-4
    settings.tol_feas, settings.direct_solve_method = 1e-6, "qdldl"
    solution = clarabel.DefaultSolver(
        sp.csc_matrix((len(cost), len(cost))),
        cost,
        sp.csc_matrix(sp.vstack([equations, -cones])),
        (np.arange(4 * corners + 1) == corners).astype(float),
        [clarabel.ZeroConeT(corners + 1), *[clarabel.SecondOrderConeT(3)] * corners],
        settings,
    ).solve()
    strain, stress = (
        np.hypot(*np.reshape(values, (-1, 3)).T[1:])
        for values in (cones @ solution.x, solution.z[corners + 1 :])
    )
    return solution.obj_val / (stress @ strain), strain.reshape(-1, 3).mean(axis=1) * elements.size


def factor_of_safety(section, guess, refinements=8):
    mesh, factor = first_mesh(section), guess
    for _ in range(refinements + 1):
        elements = Elements(mesh)
        step, shear = collapse(section, elements, factor)
        factor *= np.exp(np.clip(step, -0.25, 0.25))
        largest = np.where(shear >= np.sort(shear)[-130], elements.area / 2.2, -1)
        mesh = triangle.triangulate(mesh | {"triangle_max_area": largest}, "rpq12aS2000")
    assert abs(step) < 0.02, "the limit analysis has not converged"
    return factor
