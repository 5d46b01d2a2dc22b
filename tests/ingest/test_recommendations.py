import pytest

from simulator.errors import InputError
from simulator.ingest.recommendations import read_recommendations

HEADER = "namespace,name,container,cpu,memory\n"
SAME = {
    "plain": HEADER + "shop,web,app,250m,512Mi\nshop,web,log,1.5,1Gi\n",
    "KRR": (
        "Namespace,Name,Pods,Old Pods,Type,Container,CPU Diff,CPU Requests,CPU Limits,"
        "Memory Diff,Memory Requests,Memory Limits\n"
        "shop,web,3,0,Deployment,app,-2.25,(-750m) 1.0 -> 250m,2.0 -> unset,+1Gi,(+512Mi) unset -> 512Mi,unset -> 9Gi\n"
        ",,,,,log,+3,(+1.0) 500m -> 1.5,unset,+0,(+0) 1Gi -> 1Gi,unset\n"
    ),
    "KRR, raw": (
        "Namespace,Name,Container,CPU Requests Current,CPU Requests Recommended,CPU Limits Recommended,"
        "Memory Requests Current,Memory Requests Recommended\n"
        "shop,web,app,1,0.25,unset,unset,536870912\nshop,web,log,1,1.5,unset,1,1073741824\n"
    ),
    "VPA targets": (
        "Namespace,Name,Target,Container,CPU Request,CPU Target,% CPU Diff,Memory Request,Memory Target\n"
        "shop,web-vpa,deployment/web,app,1,250m,+300,1Gi,536870912000m\n"
        "shop,web-vpa,deployment/web,log,1,1500m,-33,1Gi,1Gi\n"
    ),
    "header units": "workload,container,CPU (millicores),Mem (MiB)\nshop/web,app,250,512\nshop/web,log,1500,1024\n",
    "thousands": 'workload,container,CPU (m),Memory (MiB)\nshop/web,app,250,512\nshop/web,log,"1,500","1,024"\n',
    "a European spreadsheet": (
        "\ufeffRight-sizing;;;;\r\n;;;;\r\nNamespace;Name;Container;CPU;Memory\r\n"
        "Shop;Web;app;0,25;512 MiB\r\n;;;;\r\nshop;web;log;1,5;1.073.741.824\r\nTotal;;;1,75;\r\n"
    ),
}


@pytest.mark.parametrize("text", SAME.values(), ids=list(SAME))
def test_forms_of_one_list(text):
    rows = [(row.namespace, row.name, row.container, row.requests) for row in read_recommendations(text)]

    assert rows == [
        ("shop", "web", "app", {"cpu": 250, "memory": 2**29 * 1000}),
        ("shop", "web", "log", {"cpu": 1500, "memory": 2**30 * 1000}),
    ]


def test_an_unknown_is_not_zero():
    assert read_recommendations(HEADER + "shop,web,app,100m -> ?,1Gi")[0].requests == {"memory": 2**30 * 1000}


REFUSED = {
    "no header": ("shop,web,app,1,1Gi", "has no header row"),
    "no rows": (HEADER, "recommends nothing"),
    "memory without a unit": (HEADER + "shop,web,app,1,512", "line 2: memory is '512', which is under 1 MiB"),
    "millicores without a unit": (HEADER + "shop,web,app,250,1Gi", "line 2: cpu is '250', which could be cores or"),
    "decimal or thousands": (HEADER + 'shop,web,app,"1,500",1Gi', "line 2: cpu is '1,500', which cannot be read"),
    "an unquoted decimal comma": (HEADER + "shop,web,app,0,5,1Gi", "line 2: has more cells"),
    "negative": (HEADER + "shop,web,app,-1,1Gi", "line 2: cpu is '-1'"),
    "nameless": (HEADER + "shop,,,1,1Gi", "line 2: names no workload"),
    "two candidates": ("name,cpu,cpu request\nweb,1,2", "both 'cpu' and 'cpu request'"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=list(REFUSED))
def test_what_is_unclear_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_recommendations(text)
