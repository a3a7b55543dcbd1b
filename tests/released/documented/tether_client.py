from edge.client import Client, Proposals, SetProposals

with Client("tcp://vehicle:5602", ["proposals", "mosaic"], gateway=True, key="operator.key") as client:
    print(client.command(SetProposals(threshold=0.6)).refusal)  # None if it was obeyed
    for message in client:
        if isinstance(message, Proposals):
            print(message.index, client.age(message), len(client.map.tiles))
