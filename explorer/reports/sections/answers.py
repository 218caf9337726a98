"""The answers that a reader wants of a recommended design. The report's first screen and the terminal share them."""

import math
from collections.abc import Sequence

from explorer.reports import wording
from explorer.reports.document import Answer, Row, Text, code, strong, symbol
from explorer.reports.numbers import at_least, counted, power_of_two, rate, seconds, significant, size, whole
from explorer.reports.sections import margins, timings
from explorer.reports.sections.attacks import attack_points
from explorer.study.results import Study

_LWE_TABLE_TOP = 192  # The LWE fit rests on figures up to so many bits.
_SEARCHES = {
    "zero-sum": "zero sums",
    "cube": "cubes",
    "key-recovery": "key recovery on small members",
    "quotient-trails": "periodic trails",
    "integral": "integrals",
    "impossible-differential": "impossible differentials",
    "zero-correlation": "masks of zero correlation",
}
_KINDS = {"stream": "stream cipher", "block": "block cipher", "randomised": "randomised cipher"}
_STANDING: dict[str, Text] = {
    "established": "It is a published cipher, and has had public third-party analysis.",
    "published": "It is a published cipher, but we know of no third-party analysis of this instance.",
    "broken": "A published attack breaks it.",
    "new": strong("It has had no third-party analysis: treat it as a candidate for cryptanalysis."),
}


def _name(best: Row) -> Text:
    return (strong(best["nickname"]), " (", code(best["design"]), ")") if best["nickname"] else code(best["design"])


def headline(best: Row) -> Text:
    data = "bits" if best["space"] == "GF(2)" else f"elements of {best['space']}"
    name = strong(best["nickname"]) if best["nickname"] else code(best["design"])
    return (
        f"For a server that computes on {data}{' in subrings' if best['subring'] else ''}, this study recommends ",
        name,
        f" for {purpose(best)}.",
        (" Its name in commands is ", code(best["design"]), ".") if best["nickname"] else "",
    )


def purpose(best: Row) -> str:
    return " and ".join(best["recommended_for"])


def answers(best: Row, study: Study) -> list[Answer]:
    analysis, portrait = study.analyses.get(best["design"]), study.portraits.get(best["design"])
    return [
        *what_it_is(best["description"], portrait),
        _ring(best, study.settings, portrait),
        _speed(best, study),
        *_over_the_baseline(best, study),
        _upload(best, study.candidates),
        nearest_attack(best, analysis, portrait, _cost_of_a_round(best)),
        not_tried(analysis or best, best["standing"]),
    ]


def what_it_is(description: str | None, portrait: Row | None) -> list[Answer]:
    """A study of an earlier release has neither."""
    if portrait and not description:
        rounds = f" in {counted(portrait['rounds'], 'round')}" if portrait["rounds"] else ""
        description = (
            f"It is a {_KINDS[portrait['kind']]} over {portrait['domain']}. It computes a block of "
            f"{counted(portrait['block_length'], 'element')}{rounds}, under a key of "
            f"{counted(portrait['key_length'], 'element')}."
        )
    elif portrait:
        description = f"{description} Its key has {whole(portrait['key_bits'])} bits."
    return [Answer("What it is", description)] if description else []


def _ring(best: Row, settings: Row, portrait: Row | None) -> Answer:
    record = best["measured"]
    left = record["capacity_left"] if record else best["predicted_capacity_left"]
    brief = (
        "It runs in a subring of the cyclotomic ring " if best["subring"] else "It runs in the cyclotomic ring ",
        symbol("m"),
        f" = {best['m']}. A ciphertext has {counted(best['slots'], 'slot')}, and holds {_layout(best['packing'])}. ",
        "The server ends by splitting each element into bits, which the times include. "
        if portrait and portrait["domain"] != best["space"] == "GF(2)"
        else "",
        f"Transciphering {'leaves' if record else 'is predicted to leave'} {at_least(left)} bits of noise budget ",
        "(capacity) for the server's own work.",
        " That capacity falls short of what was asked: raise the modulus." if left < settings["spare_bits"] else "",
        strong(" These parameters are insecure.") if best["insecure"] else "",
    )
    more = (
        f"The modulus has {best['bits']} bits, and the lattice security is {wording.lattice_security(best)}.",
        " Figures this high are extrapolated." if best["security_lwe"] > _LWE_TABLE_TOP else "",
    )
    return Answer("Ring", brief, more)


def _layout(packing: str) -> str:
    return f"{'one element' if packing == 'sliced' else 'several elements'} of each block's state ({packing})"


def _ms_per_bit(candidate: Row, measured: bool) -> float:
    return float(candidate["measured"]["ms_per_bit"] if measured else candidate["predicted_ms_per_bit"])


def one_run(best: Row, subject: str = "One batch") -> str:
    record = best["measured"]
    batch = size((record or best)["message_bits"] / 8)
    if not record:
        return f"{subject} of {batch} is predicted to take {seconds(best['predicted_seconds'])}."
    runs = record["repeat_seconds"]
    spread = f"{len(runs)} runs, from {significant(min(runs))} to {seconds(max(runs))}" if len(runs) > 1 else "one run"
    return f"{subject} of {batch} took {seconds(record['eval_seconds'])} ({spread})."


def _speed(best: Row, study: Study) -> Answer:
    record = best["measured"]
    speed = strong(rate(_ms_per_bit(best, bool(record))))
    if record:
        own: Text = ("It was measured at ", speed, ". ")
        conditions: Text = (
            " The result was decrypted and matched the message. The run used the FHE library ",
            code(record["backend"]),
            f" and {counted(record['threads'], 'thread')} on {record['machine']['processor']}",
            f", with the instruction set {record['isa']}." if record["isa"] else ".",
        )
    else:
        own = "Its own run failed. " if best["error"] else "It was not measured. ", "The prediction is ", speed, ". "
        conditions = f" Predictions are for one thread of the {best['backend']} back end."
    ties = sum(each["tied"] for each in study.candidates if wording.space(each) == wording.space(best)) - 1
    if "throughput" not in best["recommended_for"]:
        rival = rival_of(best, study.candidates)
        theirs = (" ", one_run(rival, "That cipher's batch")) if rival and rival["design"] != best["design"] else ""
        return Answer("Speed", (one_run(best), " ", own, _over_the_rival(best, study.candidates), theirs), conditions)
    tied = (
        f" The timings do not set it clearly apart from {counted(ties, 'other candidate')}, so the prediction decided."
    )
    return Answer(
        "Speed",
        (one_run(best), " ", own, _over_the_rival(best, study.candidates)),
        (conditions, tied if best["tied"] else ""),
    )


def rival_of(best: Row, candidates: Sequence[Row]) -> Row | None:
    same = [c for c in candidates if c["design"] == best["published_rival"] and wording.space(c) == wording.space(best)]
    return min(same, key=lambda each: (not each["measured"], not each["published"]), default=None)


def ties_with_its_rival(candidate: Row, candidates: Sequence[Row]) -> bool:
    """Whether its measured gain is within the noise, and so must not be shown as a win."""
    rival = rival_of(candidate, candidates)
    if not (rival and candidate["gain_over_published"]) or rival is candidate:
        return False
    return _within_noise(candidate["measured"], rival["measured"])


def in_brief(best: Row, candidates: Sequence[Row]) -> Text:
    """A recommendation in a few sentences, for the terminal."""
    record, rival = best["measured"], rival_of(best, candidates)
    speed = f"{'It was measured' if record else 'It is predicted to run'} at {rate(_ms_per_bit(best, bool(record)))}."
    gain = rival and rival is not best and ratio(best, rival, rival["design"], bool(best["gain_over_published"]))
    return (
        f"Over {wording.space(best)}, for {purpose(best)}: {best['nickname'] or best['design']} at m = {best['m']}. ",
        (speed, (" ", gain, ".") if gain else "") if "throughput" in best["recommended_for"] else one_run(best),
        f" The client sends {size(sent)} once." if (sent := best["setup_upload_bytes"]) else "",
        " Its parameters are insecure." if best["insecure"] else "",
    )


def _over_the_rival(best: Row, candidates: Sequence[Row]) -> Text:
    rival, fastest = rival_of(best, candidates), "the fastest published cipher that no attack breaks"
    if rival is None:
        return "This study has no published cipher to set beside it on equal terms."
    if rival["design"] == best["design"]:
        return f"It is itself {fastest}."
    terms = ", under the same requirements."
    if rival["unmet"]:
        first, *others = rival["unmet"].split("; ")
        terms = ". That cipher gets the same conditions, but is allowed to miss "
        terms += f"{'several requirements, such as this one' if others else 'a requirement of this study'}: {first}."
    name = (code(rival["design"]), " on insecure parameters" if rival["insecure"] else "")
    return ratio(best, rival, name, bool(best["gain_over_published"])), f", {fastest}", terms


def ratio(ours: Row, theirs: Row, name: Text, measured: bool, subject: str = "That") -> Text:
    """The start of a sentence. It divides two measurements under the same conditions, or else two predictions."""
    mine, other = _ms_per_bit(ours, measured), _ms_per_bit(theirs, measured)
    if measured and _within_noise(ours["measured"], theirs["measured"]):
        return f"{subject} is ", strong("within the noise"), " of ", name, f" ({rate(other)})"
    times = strong(f"{significant(max(other / mine, mine / other))} times as {'fast' if mine <= other else 'slow'}")
    if measured:
        return f"{subject} is ", times, " as ", name, f" ({rate(other)})"
    return "By prediction it is ", times, " as ", name, f" ({rate(mine)} against {rate(other)})"


def _within_noise(one: Row, other: Row) -> bool:
    first, second = one["ms_per_bit_interval"], other["ms_per_bit_interval"]
    return bool(first and second and first[0] <= second[1] and second[0] <= first[1])


def _over_the_baseline(best: Row, study: Study) -> list[Answer]:
    baseline = next((each for each in study.candidates if each["baseline"] and each["space"] == best["space"]), None)
    if baseline is None:
        return []
    called = wording.baseline_name(study.settings)
    label = f"Beside {called}"
    if best is baseline:
        measured = "measured " if best["measured"] else ""
        return [Answer(label, f"It is {called} itself: no {measured}candidate did better.")]
    name = called + (" on insecure parameters" if baseline["insecure"] else "")
    terms = ""
    if (best["keys"], best["packing"]) != (baseline["keys"], baseline["packing"]):
        terms = f", but not on equal terms: this design {_terms(best)}, and {called} {_terms(baseline)}"
    more = (
        "Fasta, a published cipher for BGV, is the study's fixed point of reference. " if called == "Fasta" else "",
        "Packed means several elements of a block in one ciphertext." if "packed" in terms else "",
    )
    return [Answer(label, (ratio(best, baseline, name, bool(best["measured_speedup"]), "It"), terms, "."), more)]


def _terms(candidate: Row) -> str:
    keys = f" under {counted(candidate['keys'], 'key')}" if candidate["keys"] > 1 else ""
    return f"is {candidate['packing']}{keys}"


def _upload(best: Row, candidates: Sequence[Row]) -> Answer:
    keys = "It needs one symmetric key." if best["keys"] == 1 else wording.own_keys(best)
    if best["setup_upload_bytes"] is None:
        upload = best["upload_bytes"]
        known = f" For one batch the client uploads {size(upload)}, and evaluation keys besides." if upload else ""
        brief: Text = (keys, known, " The release that made this study did not work out when that pays.")
    else:
        brief = (keys, " ", _what_is_sent(best))
    return Answer("The client", brief, _with_one_key(best, candidates))


def _what_is_sent(sizes: Row) -> Text:
    """Of a fit or a timing."""
    pays = "That does not pay: however long the data, it would be no larger as FHE ciphertexts."
    if sizes["direct_bytes"] is None:
        pays = "The size of the data as FHE ciphertexts is not known, so neither is the point from which that pays."
    elif (break_even := sizes["break_even_bytes"]) is not None:
        pays = (
            f"Sending {size(break_even)} of data directly as FHE ciphertexts would take as many bytes as all that, so "
            "transciphering pays from there on."
        )
    return (
        "The client sends ",
        strong(f"{size(sizes['setup_upload_bytes'])} once"),
        f": {size(sizes['encrypted_key_bytes'])} for its encrypted key, and the rest for the FHE evaluation keys. From "
        f"then on it sends only symmetric ciphertext. {pays}",
    )


def _with_one_key(best: Row, candidates: Sequence[Row]) -> Text:
    single = [
        each
        for each in candidates
        if each["keys"] == 1 and wording.space(each) == wording.space(best) and not (each["unmet"] or each["error"])
    ]
    if best["keys"] == 1 or not single:
        return ""
    other = min(single, key=lambda each: each["predicted_ms_per_bit"])
    theirs, ours = (rate(each["predicted_ms_per_bit"]) for each in (other, best))
    return "With one key, the best prediction is for ", wording.named(other), f": {theirs}, against {ours}."


def _cost_of_a_round(best: Row) -> str:
    more, fewer, sentences = best["time_with_one_round_more"], best["time_with_one_round_fewer"], []
    if more:
        sentences.append(f" One round more is predicted to make transciphering take {more:.2f} times as long.")
    if fewer:
        refused = f", but would be rejected: {best['one_round_fewer'][0]}" if best["one_round_fewer"] else ""
        sentences.append(f" With one round fewer it would take {fewer:.2f} times as long{refused}.")
    return "".join(sentences)


def nearest_attack(design: Row, analysis: Row | None, portrait: Row | None, after: str = "") -> Answer:
    """`design` is a candidate, or the analysis itself."""
    summary = margins.summary(design, analysis)
    brief = summary, _on_all_rounds(analysis, portrait) if analysis else ""
    published = design["published_attack"]
    cited = f"The best published attack reaches {counted(published['rounds'], 'round')}." if published else ""
    return Answer("Nearest attack", (brief, after), cited)


def _on_all_rounds(analysis: Row, portrait: Row | None) -> Text:
    """The cheapest attack in the analysis or in its picture, which asks each formula about all rounds too."""
    level, rounds = margins.level_of(analysis), analysis["rounds"]
    points = [p for p in attack_points(analysis, portrait) if p.rounds == rounds and p.within_limits]
    costs = [each.log2_time for each in points]
    limit = f"the data limit of {power_of_two(round(analysis['log2_data_limit'], 1))} blocks"
    if analysis["margin_bits"] is not None:
        costs.append(level + analysis["margin_bits"])
    if not costs or (analysis["attacked"] and min(costs) >= level):
        return "" if analysis["attacked"] else f" No attack on all rounds was found within {limit}."
    cost = min(costs)
    distance = f"{int(cost - level)} bits above" if cost >= level else f"{significant(level - cost)} bits below"
    which = next((f" ({each.attack})" for each in points if math.isclose(each.log2_time, cost)), "")
    by_search = portrait and portrait["key_bits"] < cost and power_of_two(round(portrait["key_bits"], 1))
    return (
        f" Within {limit}, the cheapest attack found on all rounds{which} costs {power_of_two(round(cost, 1))}, ",
        strong(distance),
        " the security level",
        f"; a search of the key costs {by_search}." if by_search else ".",
    )


def _skipped_searches(analysis: Row) -> str:
    done = {each["check"] for each in analysis["findings"] if each["status"] != "timeout"}
    names = [name for check, name in _SEARCHES.items() if check not in done]
    examples = f", such as those for {' and for '.join(names[:2])}" if names else ""
    return f"Some searches that a pass does not require were skipped or cut short{examples}."


def not_tried(design: Row, standing: str | None) -> Answer:
    classes = design["not_tried"]
    listed = f"These attacks were not tried: {'; '.join(classes)}." if classes else "This was not recorded."
    skipped = "" if design.get("complete", True) else _skipped_searches(design)
    return Answer("Not tried", (listed, " ", _STANDING[standing]) if standing else listed, skipped)


def of_a_run(record: Row) -> list[Answer]:
    """The speed and the upload in a record of `evaluate`."""
    left = record["capacity_left"]
    speed = (
        wording.named(record),
        f" transciphers {size(record['message_bits'] / 8)} in {seconds(record['eval_seconds'])}, which is ",
        strong(rate(record["ms_per_bit"])),
        "" if left is None else f", and leaves {at_least(left)} bits of noise budget (capacity)",
        ". The result was verified. ",
        timings.conditions([record]),
        (" ", wording.own_keys(record)) if record["keys"] > record["clients"] else "",
    )
    return [Answer("Speed", speed), Answer("The client", _what_is_sent(record))]


def fasta_question(question: Row) -> Text:
    """Fasta's designers asked which odd slot count and word size serve BGV best."""
    best, baseline = question["design"], question["baseline"]
    measured = bool(best["measured_speedup"])
    speed = f"was measured at {rate(_ms_per_bit(best, True))}" if measured else "was not measured beside Fasta"
    return (
        "With each word in a cycle of an odd number of slots, as in Fasta, the best choice is ",
        strong(f"words of {whole(best['slots'] // best['lanes'])} bits"),
        f", with {counted(best['lanes'], 'such cycle')} in a ciphertext: ",
        _name(best),
        " at ",
        symbol("m"),
        f" = {best['m']}, under {counted(best['keys'], 'key')}. On the {question['backend']} back end it {speed}. ",
        ratio(best, baseline, "Fasta", measured),
        ".",
    )
