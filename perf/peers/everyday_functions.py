"""Scalar functions as scientists write them, in the Python that both hotloop and Numba take unchanged."""

import math

import numpy as np


def predator_prey(prey, growth):
    """Lotka-Volterra, by 200 classical Runge-Kutta steps."""

    def rates(x, y):
        return growth * x - 0.4 * x * y, 0.1 * x * y - 0.4 * y

    x, y, h = prey, 5.0, 0.05
    for _ in range(200):
        a, b = rates(x, y)
        c, d = rates(x + h / 2 * a, y + h / 2 * b)
        e, f = rates(x + h / 2 * c, y + h / 2 * d)
        g, k = rates(x + h * e, y + h * f)
        x += h / 6 * (a + 2 * c + 2 * e + g)
        y += h / 6 * (b + 2 * d + 2 * f + k)
    return x


def fall_time(height, drag):
    """Heun's method with step-size control, until a body lands."""
    t, v, h = 0.0, 0.0, 0.01
    while height > 0:
        first = 9.81 - drag * v * v
        second = 9.81 - drag * (v + h * first) ** 2
        error = abs(second - first) * h / 2
        if error < 1e-3:
            height -= h * (v + h * first / 2)
            v += h * (first + second) / 2
            t += h
        h = min(0.5, h * min(2.0, 0.9 * math.sqrt(1e-3 / (error + 1e-12))))
    return t + height / v


def eccentric_anomaly(mean_anomaly, eccentricity):
    """Kepler's equation, by Newton's method."""
    e = mean_anomaly if eccentricity < 0.8 else math.pi
    for _ in range(50):
        step = (e - eccentricity * math.sin(e) - mean_anomaly) / (1 - eccentricity * math.cos(e))
        e -= step
        if abs(step) < 1e-5:
            break
    return e


def wet_bulb(celsius, humidity):
    """The psychrometric equation, by bisection."""

    def saturation(t):
        return 0.6108 * math.exp(17.27 * t / (t + 237.3))

    low, high = -60.0, celsius
    while high - low > 1e-3:
        middle = (low + high) / 2
        if saturation(middle) - 0.0665 * (celsius - middle) > humidity * saturation(celsius):
            high = middle
        else:
            low = middle
    return (low + high) / 2


def friction_factor(reynolds, roughness):
    """Colebrook's equation, by substitution."""
    if reynolds < 2300:
        return 64 / reynolds
    x, before = 7.0, 0.0
    while abs(x - before) > 1e-5:
        before, x = x, -2 * math.log10(roughness / 3.7 + 2.51 * x / reynolds)
    return x**-2


STAGES = np.cumsum(np.random.default_rng(0).uniform(0.01, 0.09, 200))
FLOWS = 3.1 * STAGES**1.7


def discharge(stage):
    """A rating curve of 200 uneven points."""
    i = min(max(np.searchsorted(STAGES, stage), 1), len(STAGES) - 1)
    share = (stage - STAGES[i - 1]) / (STAGES[i] - STAGES[i - 1])
    return FLOWS[i - 1] + share * (FLOWS[i] - FLOWS[i - 1])


def interpolated_discharge(stage):
    return np.interp(stage, STAGES, FLOWS)


TERRAIN = np.random.default_rng(1).uniform(100, 200, (256, 256))


def elevation(x, y):
    """Bilinear interpolation in a grid."""
    i, j = int(x), int(y)
    u, v = x - i, y - j
    near = (1 - v) * TERRAIN[i, j] + v * TERRAIN[i, j + 1]
    return (1 - u) * near + u * ((1 - v) * TERRAIN[i + 1, j] + v * TERRAIN[i + 1, j + 1])


def escape_time(re, im):
    """Of the Mandelbrot iteration."""
    z, c = 0j, complex(re, im)
    for step in range(500):
        z = z * z + c
        if z.real**2 + z.imag**2 > 4:
            return float(step)
    return 500.0


def collatz_steps(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def is_prime(n):
    if n % 2 == 0:
        return n == 2
    divisor = 3
    while divisor * divisor <= n:
        if n % divisor == 0:
            return False
        divisor += 2
    return n > 1


def julian_day(date):
    """Of a date written as the integer yyyymmdd."""
    year, month, day = date // 10000, date // 100 % 100, date % 100
    early = (14 - month) // 12
    y, m = year + 4800 - early, month + 12 * early - 3
    return day + (153 * m + 2) // 5 + 365 * y + y // 4 - y // 100 + y // 400 - 32045


def random_walk(seed):
    """The farthest that 100 steps get, with the minimal standard generator."""
    position = farthest = 0.0
    for _ in range(100):
        seed = seed * 48271 % 2147483647
        position += seed / 2147483647 - 0.5
        farthest = max(farthest, abs(position))
    return farthest


def time_to_extinction(seed):
    """Of a population that grows or shrinks by chance. Most die out at once, and a few last."""
    size = 1.0
    for day in range(5000):
        seed = seed * 48271 % 2147483647
        size += seed / 2147483647 * 2 - 1
        if size <= 0:
            return day
    return 5000


def soil_water(store, rain, demand, capacity):
    """One day of a bucket with runoff, stressed evaporation and drainage."""
    if rain > 5:
        rain -= (rain - 5) ** 2 / (rain + 0.8 * (capacity - store) + 20)
    store += rain
    store -= demand * min(1.0, store / (0.5 * capacity))
    if store > 0.7 * capacity:
        store -= 0.3 * (store - 0.7 * capacity)
    return min(max(store, 0.0), capacity)


def reference_evaporation(celsius, radiation, wind, altitude):
    """Penman-Monteith, at a relative humidity of 60%."""
    gamma = 0.000665 * 101.3 * ((293 - 0.0065 * altitude) / 293) ** 5.26
    saturation = 0.6108 * np.exp(17.27 * celsius / (celsius + 237.3))
    slope = 4098 * saturation / (celsius + 237.3) ** 2
    drying = gamma * 900 / (celsius + 273) * wind * 0.4 * saturation
    return (0.408 * slope * radiation + drying) / (slope + gamma * (1 + 0.34 * wind))


def conductivity(suction, n):
    """Of unsaturated soil, after van Genuchten and Mualem."""
    m = 1 - 1 / n
    saturation = (1 + (0.02 * suction) ** n) ** -m
    return np.sqrt(saturation) * (1 - (1 - saturation ** (1 / m)) ** m) ** 2


def pair_energy(distance, sigma):
    """Lennard-Jones."""
    return 4 * ((sigma / distance) ** 12 - (sigma / distance) ** 6)


def gamma_density(x, shape):
    return math.exp((shape - 1) * math.log(x) - x - math.lgamma(shape))


def weibull_mean(scale, shape):
    return scale * math.gamma(1 + 1 / shape)


def soil_temperature(surface, diffusivity):
    """At mid-depth of 20 layers, after 10 implicit steps by the Thomas algorithm."""
    t = [10.0] * 20
    upper = [0.0] * 20
    for _ in range(10):
        t[0] = surface
        for i in range(1, 19):
            pivot = 1 + diffusivity * (2 + upper[i - 1])
            upper[i] = -diffusivity / pivot
            t[i] = (t[i] + diffusivity * t[i - 1]) / pivot
        for i in range(18, 0, -1):
            t[i] -= upper[i] * t[i + 1]
    return t[10]
