"""Writes the .npy files in fixtures/ with NumPy itself. Run it from this folder."""

import numpy as np

# Element i of each array is i, less 5 if the type is signed, over 4 if it is real.
steps = np.arange(24).reshape(2, 3, 4)
for code in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]:
    values = {"u": steps, "i": steps - 5, "f": (steps - 5) / 4}[code[0]]
    np.save(f"fixtures/{code}.npy", values.astype("<" + code))
    np.save(f"fixtures/{code}-big-fortran.npy", np.asfortranarray(values.astype(">" + code)))
np.save("fixtures/bool.npy", steps % 3 == 0)
np.save("fixtures/scalar.npy", np.float64(2.5))
np.save("fixtures/half-edges.npy", np.array([2.0**-24, 2.0**-14, 65504, -np.inf, np.nan], "f2"))
for major in (2, 3):
    with open(f"fixtures/f4-version{major}.npy", "wb") as file:
        np.lib.format.write_array(file, ((steps - 5) / 4).astype("f4"), version=(major, 0))
