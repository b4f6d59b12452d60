from spark_lineage.output.flow import Flow
from spark_lineage.output.page import render
from spark_lineage.output.payload import Payload


def viewer(flow: Flow, title: str) -> str:
    return render(title, {"title": title, "marks": [], **Payload(flow).tables()})
