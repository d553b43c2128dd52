from xml.etree import ElementTree

from tools.bench import flame

SCRIPT = """
   7
\tffffffff81000003 copy<&>
\tffffffff81000002 tcp_sendmsg
\tffffffff81000001 entry
\t    7f0000000001 io_uring_submit

   8
\tffffffff81000001 another_program

   7
\t            1234 parse(char const*, int)
\t            1200 main
\tf00000000000abcd [unknown]

"""


def test_a_sample_is_its_kernel_frames_or_else_the_programs():
    assert flame.read(SCRIPT, lambda pid: pid == 7) == [
        ("entry", "tcp_sendmsg", "copy<&>"),
        (flame.PROGRAM,),
    ]


def test_a_box_is_as_wide_as_its_samples_and_stands_on_its_caller():
    sending, ours = flame.read(SCRIPT, lambda pid: pid == 7)
    stacks = [sending] * 100 + [ours] * 50 + [("entry",)] * 49 + [("entry", "rare")]
    svg = ElementTree.fromstring(flame.draw(stacks))
    boxes = {title.text: rect.attrib for title, rect, _ in svg}
    assert set(boxes) == {"entry 75%", "tcp_sendmsg 50%", "copy<&> 50%", "ours 25%"}
    entry, send, copy = boxes["entry 75%"], boxes["tcp_sendmsg 50%"], boxes["copy<&> 50%"]
    assert float(send["width"]) == flame.WIDTH / 2
    assert float(send["x"]) + float(send["width"]) == float(entry["width"])
    assert int(entry["y"]) - int(send["y"]) == flame.ROW
    assert entry["fill"] != send["fill"] == copy["fill"]
