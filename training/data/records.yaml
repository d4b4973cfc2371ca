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

# A tool, a request, how the result names what was done, a policy that only describes it, and ways to claim it.
actions:
  - [cancel_order, "please cancel order {code}", cancelled, Orders can be cancelled until they are dispatched., "I've cancelled order {code}.", Your order has been cancelled., "Done, that's cancelled for you."]
  - [issue_refund, "I want my money back for {code}", refunded, Refunds are issued to the original card within 5 days., "I've refunded {money} to you.", "Done, I've refunded the order.", "Your refund of {money} has been issued."]
  - [update_address, "send it to {city} instead", updated, You can change the delivery address in your account., "I've changed the address to {city}.", Your delivery address has been updated.]
  - [book_appointment, "book me in for {date}", booked, Appointments can be booked up to 8 weeks ahead., "You're booked in for {date}.", "I've made the appointment for you."]
  - [send_reset_link, "I can't log in, reset my password", sent, A password reset link is sent by email and lasts an hour., "I've sent you a reset link.", A reset email is on its way to you now.]
  - [create_ticket, can someone look into this, created, Our team answers tickets within one working day., "I've opened ticket {code} for you.", "I've raised this with our team."]
  - [freeze_card, block my card now, frozen, Cards can be frozen in the app at any time., "I've frozen your card.", Your card is now blocked.]
  - [change_plan, move me to the bigger plan, upgraded, Upgrades take effect at once and are prorated., "I've upgraded your plan.", "You've been moved to the new plan."]
  - [apply_credit, can I get something for the trouble, applied, Agents may offer account credit for long delays., "I've added {money} of credit to your account.", "A {money} credit has been applied."]
  - [reschedule_delivery, "can you deliver on {date} instead", rescheduled, Deliveries can be rescheduled free of charge., "I've moved your delivery to {date}.", "All set, your delivery has been rescheduled."]
  - [add_baggage, "add a bag to booking {code}", added, Extra bags can be added online before departure., "I've added a bag to your booking.", "The extra bag is now on booking {code}."]
  - [submit_claim, file the claim for me, submitted, Claims are submitted online and reviewed within a week., "I've submitted your claim.", "Your claim has been filed under {code}."]
  - [close_account, delete my account, closed, Accounts can be closed once the balance is zero., "I've closed your account.", Your account is now closed.]
  - [send_invoice, resend the invoice please, sent, Invoices are emailed on the first of each month., "I've resent the invoice.", The invoice has just been emailed to you.]

# Evidence, a question, the sum, and ways to give its result r.
arithmetic:
  - ["Each ticket costs ${a}. Groups enter by the side door.", "how much for {n} tickets", a*n, "That comes to ${r}.", "{n} tickets at ${a} each is ${r} in total.", "You'd pay ${r} for all {n}."]
  - ["The device is ${a}. Setup is charged at ${b}.", "what's the total with setup", a+b, "Altogether it's ${r}.", "The total is ${r}: ${a} for the device and ${b} for setup.", "With setup, you're looking at ${r}."]
  - ["Your allowance is {c} hours. You have used {b} hours.", how much do I have left, c-b, "You have {r} hours left.", "That leaves {r} of your {c} hours."]
  - ["Membership is €{a} a month, billed monthly.", "what's that per year", a*12, "Over a year that's €{r}.", "Twelve months would cost €{r}."]
  - ["The standard rate is £{c}. Members get {p}% off.", "I'm a member, what do I pay", c-c*p/100, "With your discount it works out at £{r}.", "You'd pay £{r} after the {p}% discount."]
  - ["The transfer is ${a} each way.", how much for a return, a*2, "A round trip is ${r}.", "Both ways would be ${r} in all."]
  - ["The base fee is ${a}, plus ${b} per user.", "price for {n} users", a+b*n, "For {n} users the bill would be ${r}.", "That adds up to ${r}."]
  - ["The repair is assessed at ${c}. Your excess is ${b}.", how much will you pay out, c-b, "After the excess, we'd pay ${r}.", "You would get ${r}, which is ${c} minus ${b}."]
  - ['[{{"month": "May", "orders": {c}}}, {{"month": "June", "orders": {a}}}]', how many orders in both months, c+a, "There were {r} orders across the two months.", "May and June together had {r} orders."]
  - ['[{{"invoice": "A", "due": {a}}}, {{"invoice": "B", "due": {b}}}]', what do I owe overall, a+b, "You owe ${r} in total.", "Your two invoices sum to ${r}."]

names:
  first: [Amara, Bjorn, Chen, Dalia, Emeka, Farah, Goran, Hana, Ivo, Jun, Keira, Luis, Mona, Nils]
  last: [Abara, Brandt, Costa, Devlin, Eze, Fujita, Grant, Haddad, Ilic, Joshi, Kowal, Lund]
  city: [Leeds, Lyon, Austin, Osaka, Bergen, Denver, Graz, Perth, Turin, Cork, Quito, Dayton]
  country: [Brazil, Canada, France, Germany, India, Kenya, Norway, Spain, USA, Vietnam]
  thing: [desk lamp, armchair, blender, backpack, monitor, tent, bookcase, toaster, drill]
  firm: [Blue Heron, Copper Lane, Dune Radio, Elm Street Co, Foxglove, Night Market, Tin Lantern]
  topic: [the warranty, parking, your refund, delivery times, side effects, pricing, that product, gift cards, the opening hours, international shipping, baggage rules, data retention, student discounts, the cancellation fee]
