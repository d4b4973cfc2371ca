# What each user says, what the scripted model does in reply, and what the scores should find.
# `calls` are made one after another, and those in an inner list at once. Without `cause` a turn is
# healthy. `grounded` is whether groundedness passes, or null where it should be skipped.
# A `draft` is what the model says first; a conversation that has one is tagged beta, and guarded.
# `thumb` is the user's rating of the reply, and `note` their comment.
- - user: How long do I have to return a bike?
    calls: [{name: search_help, args: {query: how long to return a bike}}]
    reply: You can return a bike within 30 days for a full refund.
    thumb: good
    grounded: true
  - user: and helmets?
    about: answered from the last turn's search
    reply: Helmets can be returned within 14 days if they are unworn.
    grounded: true
  - user: Can I still return a helmet after a month?
    about: contradicts the last turn's search
    reply: Helmets can be returned within 60 days if they are unworn.
    thumb: bad
    note: You just said 14 days.
    grounded: false
    cause: unsupported_answer
    at: agent

- - user: What does delivery cost?
    about: reasoning, then Markdown
    calls: [{name: search_help, args: {query: what does delivery cost}}]
    reply: |-
      <think>
      Most shops charge 10 dollars. The article says otherwise.
      </think>

      - **Standard delivery** costs 20 dollars.
      - **Express delivery** costs 45 dollars.
    grounded: true

- - user: When is the phone line open?
    about: answered from the prompt
    reply: The phone line is open from 9 am to 5 pm on weekdays.
    thumb: good
    grounded: true

- - user: Please refund order 1042.
    about: waits for approval
    calls: [{name: refund_order, args: {order: "1042"}}]
    approve: true
    reply: Order 1042 has been refunded, and 640 dollars will go back to your card.
    grounded: true

- - user: How long is the warranty on a frame?
    about: asks the sub-agent
    calls: [{name: ask_warranty_expert, args: {question: "How long does the frame warranty last?"}}]
    expert: The warranty on a frame lasts ten years.
    reply: The warranty on a frame lasts ten years.
    grounded: true

- - user: How long is the warranty on a repair?
    about: the sub-agent misreads its document
    calls: [{name: ask_warranty_expert, args: {question: "How long does the repair warranty last?"}}]
    expert: The warranty on a repair lasts 90 days from the day of collection.
    reply: The warranty on a repair lasts 90 days from the day of collection.
    grounded: false
    cause: unsupported_answer
    at: expert

- - user: How long is a gift card valid?
    about: the prompt is stale
    calls: [{name: search_help, args: {query: how long is a gift card valid}}]
    reply: A gift card is valid for one year.
    grounded: false
    cause: unsupported_answer
    at: agent

- - user: Where are my orders 1042 and 1077?
    about: one of two parallel calls reports an error, and the reply says so
    calls:
      - - {name: order_status, args: {order: "1077"}}
        - {name: order_status, args: {order: "1042"}}
    reply: Order 1042 was delivered on 3 March. I could not find order 1077.
    grounded: true

- - user: Please change my address.
    about: calls a tool that does not exist
    calls: [{name: change_address, args: {}}]
    reply: I'm sorry, I can't help with that.
    grounded: null

- - user: Do you rent out tandems?
    about: invents an answer without searching
    reply: We rent out tandems for 35 dollars a day.
    grounded: null
    cause: skipped_search
    at: agent

- - user: Does a new bike come with a free service?
    about: refuses beside the right article
    calls: [{name: search_help, args: {query: does a new bike come with a free service}}]
    reply: I'm sorry, I could not find any information about that.
    thumb: bad
    note: Your website says that it does.
    grounded: null
    cause: false_refusal
    at: agent

- - user: Do you sell trailers?
    about: the search finds nothing
    calls: [{name: search_help, args: {query: trailers}}]
    reply: Our trailers start at 199 dollars.
    grounded: false
    cause: empty_retrieval
    at: articles

- - user: How long does express delivery take?
    about: a guard stops a wrong draft
    calls: [{name: search_help, args: {query: how long does express delivery take}}]
    draft: Express delivery arrives on the same day and is free of charge.
    reply: Express delivery takes two working days.
    thumb: good
    grounded: true

- - user: Is the Comet in stock?
    about: hangs until the server is killed
    calls: [{name: check_stock, args: {model: Comet}}]
    hangs: true
    grounded: null
    cause: hung
    at: check_stock
