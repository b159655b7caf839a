"""The names of observables and species on an axis, in matplotlib's mathematics."""

import re

_LABELS = {
    "dn_dy": "$dN/dy$",
    "dnch_deta": r"$dN_\mathrm{ch}/d\eta$",
    "det_deta": r"$dE_T/d\eta$ (GeV)",
    "dn_dpt_dy": "$d^2N/dp_T\\,dy$ (1/GeV)",
    "invariant_yield": r"$d^2N/2\pi p_T\,dp_T\,dy$ (GeV$^{-2}$)",
    "mean_pt": r"$\langle p_T\rangle$ (GeV)",
    "pt_fluctuation": r"$\delta p_T/\langle p_T\rangle$",
    "v2_pt_weighted": "$p_T$-weighted $v_2$",
    "r_aa": r"$R_\mathrm{AA}$",
    "lambda": r"$\lambda$",
    "lifetime": r"$\tau_\mathrm{hydro}$ (fm)",
    "npart": r"$N_\mathrm{part}$",
    "ncoll": r"$N_\mathrm{coll}$",
    "b": "$b$ (fm)",
    **{f"r_{axis}": rf"$R_\mathrm{{{axis}}}$ (fm)" for axis in ("out", "side", "long")},
}
_HARMONIC = re.compile(r"(v|c|ecc)(\d)(?:\{(\w+)\})?", re.IGNORECASE)
_SPECIES = {"pi": r"\pi", "K": "K", "p": "p", "pbar": r"\bar p", "D": "D", "B": "B", "Lambda": r"\Lambda"}


def observable_label(name: str) -> str:
    if found := _HARMONIC.fullmatch(name):
        symbol = r"\varepsilon" if found[1].lower() == "ecc" else found[1].lower()
        return f"${symbol}_{found[2]}" + (rf"\{{\mathrm{{{found[3].upper()}}}\}}$" if found[3] else "$")
    return _LABELS.get(name.lower(), name)


def species_label(name: str) -> str:
    parts = [re.fullmatch(r"([A-Za-z]+)([+0-]?)", part.strip()) for part in name.split(" + ")]
    if not all(part and part[1] in _SPECIES for part in parts):
        return name
    return "$" + "+".join(_SPECIES[part[1]] + f"^{part[2]}" * bool(part[2]) for part in parts if part) + "$"


def axis_label(axis: str, observable: str) -> str:
    if axis == "pt" and observable.lower() in ("r_out", "r_side", "r_long", "lambda"):
        return "$k_T$ (GeV)"
    return {"cent": "centrality (%)", "pt": "$p_T$ (GeV)", "eta": r"$\eta$", "y": "$y$"}.get(axis, axis)
