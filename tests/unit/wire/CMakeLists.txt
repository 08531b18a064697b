roost_test(wire LINKS roost_wire)
