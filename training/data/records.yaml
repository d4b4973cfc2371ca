# Patterns for tool results and what an agent says of them, model-written. Values are drawn at random.
# A field has its kind of value (or the choices), a question, and ways to state it.
# A flag has its question, the ways to say yes, and the ways to say no.
records:
  - tool: get_order
    key: [order_id, code]
    fields:
      status: [[shipped, delivered, cancelled, processing, returned], "where's my order", "Your order is {}.", "Order {key} is currently marked as {}."]
      total: [money, how much did I pay, "The total was {}.", "You paid {} for order {key}."]
      carrier: [[DHL, UPS, FedEx, Royal Mail, PostNL], who is delivering it, "It's coming with {}.", "The carrier is {}."]
      estimated_delivery: [date, when will it get here, "It should arrive on {}.", "Delivery of {key} is expected on {}."]
      quantity: [count, how many did I order, "You ordered {} of them.", "There are {} items in the order."]
    flags:
      gift_wrapped: [is it gift wrapped, [It will come gift wrapped.], [The order is not gift wrapped., "Gift wrap wasn't added."]]
      signature_required: [do I have to sign, ["You'll need to sign for it.", A signature is required.], [No signature is needed.]]
  - tool: get_subscription
    key: [account, code]
    fields:
      plan: [[Starter, Pro, Business, Family, Basic], what plan am I on, "You're on the {} plan.", "Account {key} has a {} subscription."]
      renews_on: [date, when do I get billed next, "Your plan renews on {}.", "The next charge is due on {}."]
      price: [money, what am I paying, "You pay {}.", "The subscription costs {}."]
      seats_used: [count, how many seats are we using, "You're using {} seats.", "{} seats are taken."]
    flags:
      auto_renew: [will it renew by itself, [Auto-renewal is on., It will renew automatically.], [Auto-renew is switched off., "It won't renew automatically."]]
      is_overdue: [am I behind on payments, [Your account is overdue.], ["Your account isn't overdue.", Nothing is overdue.]]
  - tool: find_appointment
    key: [patient, person]
    fields:
      date: [date, what day is my appointment, "Your appointment is on {}.", "{key} is booked in for {}."]
      start_time: [time, what time should I come, "It starts at {}.", "{key} is due at {}."]
      doctor: [person, who am I seeing, "You'll be seeing {}.", "The appointment is with {}."]
      room: [count, which room, "Go to room {}.", "It's in room {}."]
    flags:
      confirmed: [is it confirmed, [The appointment is confirmed.], ["It hasn't been confirmed yet."]]
  - tool: train_status
    key: [service, code]
    fields:
      departs: [time, when does it leave, "It leaves at {}.", "Service {key} departs at {}."]
      destination: [city, where is it going, "It's bound for {}.", "{key} goes to {}."]
      delay_minutes: [count, how late is it, "It's running {} minutes late.", "{key} is delayed by {} minutes."]
      delay_reason: [[signal_failure, bad_weather, staff_shortage, track_repairs], why is it late, "The delay is due to {}.", "It's late because of {}."]
      platform: [count, which platform, "It goes from platform {}.", "Head to platform {} for {key}."]
    flags:
      is_cancelled: [is it cancelled, [The service has been cancelled.], ["It hasn't been cancelled.", The train is still running.]]
  - tool: check_stock
    key: [product, thing]
    fields:
      units_available: [count, how many are left, "We have {} left.", "There are {} units of the {key} in stock."]
      unit_price: [money, how much is it, "It costs {}.", "The {key} is priced at {}."]
      warehouse: [city, where does it ship from, "It ships from {}.", "The {key} is held in our {} warehouse."]
      weight_kg: [count, how heavy is it, "It weighs {} kg.", "The {key} weighs {} kilograms."]
      colour: [[black, oak, navy, white, green], what colour is it, "It comes in {}.", "The {key} is {}."]
    flags:
      on_sale: [is it on sale, ["It's on sale at the moment."], ["It isn't on sale."]]
  - tool: list_transactions
    key: [merchant, firm]
    fields:
      amount: [money, how much was that payment, "The payment was {}.", "You spent {} at {key}."]
      posted_on: [date, when did it go through, "It went through on {}.", "The {key} charge was posted on {}."]
      state: [[pending, settled, declined, reversed], did the payment clear, "The transaction is {}.", "Your payment to {key} shows as {}."]
      card_last4: [big, which card was used, "It was on the card ending {}."]
    flags:
      disputed: [is there a dispute open, [The charge is under dispute.], [The charge has not been disputed.]]
  - tool: get_ticket
    key: [ticket, code]
    fields:
      assigned_to: [person, who is handling my case, "{} is looking after it.", "Ticket {key} is assigned to {}."]
      priority: [[low, high, urgent, normal], what priority is it, "It has {} priority.", "{key} is marked {}."]
      opened: [date, when did I report it, "You raised it on {}.", "{key} was opened on {}."]
      status: [[open, resolved, escalated, awaiting_parts], any news on my ticket, "The ticket is {}.", "{key} is now {}."]
    flags:
      refund_issued: [have I been refunded, [A refund has been issued., "You've been refunded."], [No refund has been issued so far.]]
  - tool: run_sql
    key: [country, country]
    fields:
      customers: [big, how many customers are there, "{key} has {} customers.", "There are {} customers in {key}."]
      revenue: [money, what was the revenue, "{key} brought in {}.", "Revenue from {key} was {}."]
      growth_pct: [count, how fast did it grow, "{key} grew by {}%.", "Growth in {key} was {} percent."]
      top_rep: [person, who sold the most, "The best seller in {key} was {}.", "{} is the top rep for {key}."]
  - tool: query_database
    key: [artist, firm]
    fields:
      tracks: [big, how many songs do they have, "We have {} tracks by {key}.", "{key} has {} songs."]
      albums: [count, how many albums, "{key} has released {} albums.", "There are {} albums by {key}."]
      genre: [[Rock, Jazz, Folk, Blues, Latin], what kind of music is it, "{key} plays {}.", "Their genre is {}."]
      sales: [money, how much did they earn, "{key} earned {} in sales.", "Sales for {key} came to {}."]
  - tool: get_weather
    key: [city, city]
    fields:
      temp_c: [count, how warm is it, "It's {}°C in {key}.", "The temperature is {} degrees."]
      conditions: [[sunny, cloudy, rainy, foggy, snowy], "what's the weather like", "It's {} in {key}.", "Expect {} weather."]
      wind_kph: [count, is it windy, "The wind is blowing at {} km/h."]
      sunset: [time, when does it get dark, "The sun sets at {}.", "Sunset in {key} is at {}."]
  - tool: get_claim
    key: [claim_no, code]
    fields:
      stage: [[approved, rejected, under_review, paid], "what's happening with my claim", "Your claim is {}.", "Claim {key} is {}."]
      payout: [money, how much will I get, "The payout is {}.", "You'll receive {} for claim {key}."]
      deductible: [money, "what's my deductible", "Your deductible is {}."]
      handler: [person, who do I talk to, "Your claim handler is {}."]
      filed: [date, when was it filed, "It was filed on {}."]
    flags:
      documents_received: [did you get my paperwork, ["We've received your documents."], ["Your documents haven't reached us yet."]]
  - tool: lookup_employee
    key: [name, person]
    fields:
      office: [city, where are they based, "{key} works in {}.", "They're based in the {} office."]
      leave_days_left: [count, how much leave is left, "{key} has {} days of leave left.", "You have {} days remaining."]
      manager: [person, who is the manager, "{key} reports to {}."]
      hired: [date, when did they start, "{key} joined on {}."]
    flags:
      remote: [do they work remotely, [They work remotely.], ["They don't work remotely."]]

names:
  first: [Amara, Bjorn, Chen, Dalia, Emeka, Farah, Goran, Hana, Ivo, Jun, Keira, Luis, Mona, Nils]
  last: [Abara, Brandt, Costa, Devlin, Eze, Fujita, Grant, Haddad, Ilic, Joshi, Kowal, Lund]
  city: [Leeds, Lyon, Austin, Osaka, Bergen, Denver, Graz, Perth, Turin, Cork, Quito, Dayton]
  country: [Brazil, Canada, France, Germany, India, Kenya, Norway, Spain, USA, Vietnam]
  thing: [desk lamp, armchair, blender, backpack, monitor, tent, bookcase, toaster, drill]
  firm: [Blue Heron, Copper Lane, Dune Radio, Elm Street Co, Foxglove, Night Market, Tin Lantern]
  topic: [the warranty, parking, your refund, delivery times, side effects, pricing, that product, gift cards, the opening hours, international shipping, baggage rules, data retention, student discounts, the cancellation fee]

# A field that holds a date, a question, the ways to say that it is past, and that it is not.
deadlines:
  - [expires_on, is it still valid, [It has expired., It is no longer valid., "It ran out, I'm afraid."], [It is still valid., "It hasn't expired.", It has not run out yet.]]
  - [due_date, am I late, [The payment is overdue., The due date has passed., "Yes, you're late."], ["It isn't due yet.", The due date is still ahead., "No, you're not late."]]
  - [cancel_by, can I still cancel, [It's too late to cancel., The cancellation window has closed., You can no longer cancel.], [You can still cancel., "The window hasn't closed yet.", "It's not too late."]]
  - [warranty_ends, is it covered, [The warranty has ended., "It's out of warranty.", "It isn't covered any more."], [It's still under warranty., The warranty has not ended., "Yes, it's still covered."]]
  - [starts, has it begun, [It has already started., It began a while ago.], ["It hasn't started yet.", It is yet to begin.]]
  - [application_deadline, can I apply, [Applications have closed., You've missed the deadline., The deadline is behind us.], [Applications are still open., "You haven't missed the deadline.", There is still time to apply.]]
  - [event_date, did I miss it, [It has already taken place., "That's in the past.", The event is over.], [It is coming up., "It hasn't happened yet.", The event is still to come.]]
  - [trial_end, what about my trial, [Your trial is over., Your trial has lapsed.], [Your trial is still running., "Your trial isn't over."]]
  - [last_day_to_appeal, is there time, [The last day has gone by., "No, the time limit has elapsed."], [The last day has not gone by., "Yes, you're within the time limit."]]
