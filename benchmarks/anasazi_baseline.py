"""The rules of `anasazi.model` in plain NumPy, where households settle one by one."""

import numpy as np

NEED = 800


def households(inputs, seed, harvest_factor=0.56, noise=0.4, death_age=38, fertile_until=34, fission=0.155):
    """The count in each year."""
    rng, x, y = np.random.default_rng(seed), inputs["cell"]["x"].to_numpy(), inputs["cell"]["y"].to_numpy()
    drought, yields = inputs["drought"].unstack(), inputs["yields"].unstack()
    grades = np.sum([drought > -3, drought > -1, drought >= 1, drought >= 3], axis=0)
    crops, land = np.take_along_axis(yields.to_numpy(), grades, 1).T, yields.index.get_indexer(inputs["cell"]["land"])
    soil, free = np.maximum(rng.normal(1, noise, len(x)), 0), np.ones(len(x), bool)

    def settle(good, from_x, from_y):
        if not len(cells := np.flatnonzero(good & free)):
            return -1
        across, along = np.abs(x[cells] - from_x), np.abs(y[cells] - from_y)
        distance = np.minimum(across, 80 - across) ** 2 + np.minimum(along, 120 - along) ** 2
        cell = cells[np.argmin(distance + rng.random(len(cells)))]  # the fraction breaks ties
        free[cell] = False
        return cell

    farm = np.array([settle(crops[0, land] * soil >= NEED, rng.integers(80), rng.integers(120)) for _ in range(14)])
    age, (newer, older), counts = rng.integers(0, 29, 14), rng.uniform(2000, 2400, (2, 14)), []
    for crop in crops:
        base = crop[land] * soil * harvest_factor
        good, harvest, age = base >= NEED, base[farm] * rng.normal(1, noise, len(farm)), age + 1
        newer, older = np.minimum(harvest, harvest + newer + older - NEED), np.clip(newer + older - NEED, 0, newer)
        stays = (newer >= 0) & (age <= death_age)
        free[farm[~stays]] = True
        for mover in rng.permutation(np.flatnonzero(stays & (newer + older + harvest < NEED))):
            old = farm[mover]
            farm[mover], free[old] = settle(good, x[old], y[old]), True
        farm, age, newer, older = (each[stays & (farm >= 0)] for each in (farm, age, newer, older))
        plots = []
        for parent in rng.permutation(np.flatnonzero((age > 16) & (age <= fertile_until))):
            if rng.random() < fission and (plot := settle(good, x[farm[parent]], y[farm[parent]])) >= 0:
                newer[parent], older[parent] = 0.67 * newer[parent], 0.67 * older[parent]
                plots.append(plot)
        farm, age = np.append(farm, plots).astype(int), np.append(age, np.zeros(len(plots)))
        newer, older = np.hstack([[newer, older], rng.uniform(2000, 2400, (2, len(plots))) * 0.33 / 0.67])
        counts.append(len(farm))
    return np.array(counts)
