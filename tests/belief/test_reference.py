"""Worked examples from the literature."""

import json

import pytest

from fusewise import belief


def outcome(example):
    """The result of an example, in the form in which it is recorded."""
    inputs, operation = example["inputs"], example["operation"].replace("_", "-")
    masses = [
        belief.MassFunction({tuple(f["set"]): f["mass"] for f in source}, inputs["frame"])
        for source in inputs["sources"]
    ]
    trust = inputs.get("reliabilities", [1] * len(masses))
    masses = [mass.discount(r) for mass, r in zip(masses, trust, strict=True)]
    first = masses[0]
    match operation:
        case "discount":
            return {"mass": first}
        case "contextual-discount":
            return {"mass": first.contextual_discount(inputs["beta"])}
        case "fit-contextual-discount":
            beta = belief.fit_contextual_discount(masses, inputs["labels"])
            loss = sum(
                (mass.contextual_discount(beta).plausibility(name) - (name == label)) ** 2
                for mass, label in zip(masses, inputs["labels"], strict=True)
                for name in first.frame
            )
            return {"beta": beta, "loss": loss}
        case "conjunctive-weights":
            return {"weights": belief.conjunctive_weights(first)}
        case "jousselme":
            return {"value": belief.jousselme_distance(*masses)}
        case "pignistic":
            return {"per_class": first.pignistic()}
        case "plausibility-transform":
            return {"per_class": first.plausibility_transform()}
        case "nonspecificity" | "strife" | "deng-entropy":
            return {"value": belief.uncertainty(first, operation)}
    return {"mass": belief.combine(masses, operation)}


def test_every_reference_example(shared):
    document = json.loads((shared / "reference" / "belief-examples.json").read_text())
    assert document["examples"]
    for example in document["examples"]:
        if "error" in example["expected"]:
            with pytest.raises(ValueError, match="total conflict"):
                outcome(example)
            continue
        result = outcome(example)
        for record, tolerance in [("expected", example["tolerance"]), ("recomputed", 1e-9)]:
            for name, expected in example[record].items():
                found = result[name]
                if name == "mass":
                    expected = {tuple(f["set"]): f["mass"] for f in expected}
                    found = dict(found.items())
                elif name == "weights":
                    expected = {tuple(f["set"]): f["weight"] for f in expected}
                    found = dict.fromkeys(expected, 1) | found
                assert found == pytest.approx(expected, abs=tolerance), example["id"]
