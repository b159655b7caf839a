"""The sources of the methods and data that a campaign uses."""

from littlebang.orchestrator.campaign import Campaign

_SAMPLERS = {
    "emcee": "emcee: Foreman-Mackey, Hogg, Lang and Goodman, arXiv:1202.3665",
    "nuts": "The No-U-Turn sampler: Betancourt, arXiv:1701.02434",
    "pocomc": "pocoMC: Karamanis et al., arXiv:2207.05660",
}
_LIKELIHOODS = {
    "novak": "The likelihood: Novak et al., arXiv:1303.5769",
    "duke": "The likelihood: Bernhard et al., arXiv:1502.00339",
    "djordjevic": 'The likelihood: Djordjevic et al., "Joint Bayesian analysis of soft and high-pT probes '
    'yields tighter constraints on QGP properties"',
}
_ALWAYS = (
    "Gaussian processes on principal components: Novak et al., arXiv:1303.5769",
    "R-hat and effective sample sizes: Vehtari et al., arXiv:1903.08008",
)
_MOST_SOURCES = 60


def citations(campaign: Campaign) -> list[str]:
    found = [*campaign.model.sources(campaign.middle), *_ALWAYS]
    for own in campaign.calibrations.values():
        samplers = [own.sampler, *["emcee"] * bool(own.sampler == "pocomc" or own.closure)]
        found += filter(None, [*map(_SAMPLERS.get, samplers), _LIKELIHOODS.get(own.likelihood)])
    sources = dict.fromkeys(
        filter(None, campaign.table.texts("source") if "source" in campaign.table else ())
    )
    found += [f"Data: {source}" for source in list(sources)[:_MOST_SOURCES]]
    found += ["Data: more, in the data table"] * (len(sources) > _MOST_SOURCES)
    return list(dict.fromkeys(found))
