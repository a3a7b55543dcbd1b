from edge.client import Client, Proposals

with Client("tcp://127.0.0.1:5601") as client:
    for message in client:  # Proposals, Tile or Status
        if isinstance(message, Proposals):
            print(message.result.index, message.result.pose, message.result.proposals)
