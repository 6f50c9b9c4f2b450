MARK = "<!-- xref trace -->"


def trace_page(*a):
    return ""
