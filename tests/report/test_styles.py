from jaxchan.report.link_study_curves import style_of


def test_the_papers_methods_differ_in_colour_and_kin_share_one():
    paper = ["lms-volterra", "exhaustive", "stem", "transfer-2", "transfer-25", "transfer-125"]
    assert len({style_of(method, paper)["color"] for method in paper}) == len(paper)
    kin = ["detector", "detector-scratch"]
    assert len({style_of(method, kin)["color"] for method in kin}) == 1
